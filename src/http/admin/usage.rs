//! What the work has cost.

use actix_web::{HttpRequest, web::Json};
use jiff::{Span, Timestamp, civil::Date};
use onit_actors::{
    journal::{Grouping, Journal},
    model::{day_of, end_of_day},
};
use serde::Deserialize;

use super::{Answer, query};
use crate::{
    forge::store::{Pull, pulls_ended_since},
    http::Problem,
    service::{
        Operator,
        operator::answers::{EndedPull, UsageReport, UsageRow},
    },
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UsageQuery {
    by: Option<String>,
    since: Option<String>,
}

pub async fn show(operator: Operator, request: HttpRequest) -> Answer<UsageReport> {
    report(&operator.journal, &request, None).await
}

/// With `caller`, only that one's.
pub async fn report(
    journal: &Journal,
    request: &HttpRequest,
    caller: Option<String>,
) -> Answer<UsageReport> {
    let UsageQuery { by, since } = query(request)?;
    let mut groupings = [Grouping::Caller, Grouping::Agent, Grouping::Day].into_iter();
    let by = groupings.find(|it| by.as_ref().is_none_or(|name| *name == it.to_string()));
    let by = by.ok_or_else(|| Problem::Malformed("by must be caller, agent or day".into()))?;
    let since = first_day(since.as_deref().unwrap_or("7d"), Timestamp::now());
    let since = since.ok_or_else(|| {
        Problem::Malformed(
            "since must be a time such as 24h, 7d or 4w, or a day such as 2026-12-01".into(),
        )
    })?;
    let row = |(group, totals)| UsageRow {
        totals,
        group: [(by, group)].into(),
    };
    let usage = journal
        .usage(by, since, caller.clone())
        .await?
        .into_iter()
        .map(row)
        .collect();
    let pulls = pulls_ended_since(journal, end_of_day(since.yesterday().unwrap_or(since))).await?;
    let show = |it: Pull| {
        Some(EndedPull {
            ending: it.ending?,
            url: it.url,
            agent: it.agent,
            caller: it.person,
        })
    };
    Ok(Json(UsageReport {
        since,
        usage,
        pull_requests: pulls
            .into_iter()
            .filter(|it| caller.as_ref().is_none_or(|name| *name == it.person))
            .filter_map(show)
            .collect(),
    }))
}

/// Usage is kept by the day, and today is one of the days that are asked for.
fn first_day(since: &str, now: Timestamp) -> Option<Date> {
    if let Ok(day) = since.parse() {
        return Some(day);
    }
    let (count, unit) = since.split_at_checked(since.len().checked_sub(1)?)?;
    let count = i64::from(count.parse::<u16>().ok().filter(|it| *it > 0)?);
    let hours = match unit {
        "h" => count,
        "d" => (count - 1) * 24,
        "w" => (count * 7 - 1) * 24,
        _ => return None,
    };
    Some(day_of(
        now.checked_sub(Span::new().try_hours(hours).ok()?).ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_counts_back_from_today() {
        let now = "2026-03-10T05:00:00Z".parse().expect("a time");
        let first = |since| first_day(since, now).map(|day| day.to_string());
        for (since, day) in [
            ("1d", "2026-03-10"),
            ("7d", "2026-03-04"),
            ("1w", "2026-03-04"),
            ("5h", "2026-03-10"),
            ("24h", "2026-03-09"),
            ("2026-01-02", "2026-01-02"),
        ] {
            assert_eq!(first(since).as_deref(), Some(day));
        }
        assert_eq!(
            ["", "0d", "-1d", "7", "7é", "week"].map(first),
            [const { None }; 6]
        );
    }
}
