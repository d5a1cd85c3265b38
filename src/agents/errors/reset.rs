//! Finding when a usage limit resets, where an agent says so only in words.

use std::time::Duration;

use jiff::{
    Timestamp,
    civil::Time,
    fmt::strtime::BrokenDownTime,
    tz::{Offset, TimeZone},
};

/// These times are cut to the minute.
const ROUNDING: Duration = Duration::from_secs(60);

pub fn named_in(error: &str) -> Option<Timestamp> {
    read(error, Timestamp::now(), &TimeZone::system())
}

fn read(error: &str, now: Timestamp, local: &TimeZone) -> Option<Timestamp> {
    // Anthropic's API, of a spent budget.
    if let Some((_, rest)) = error.split_once("regain access on ") {
        let time = parse("%Y-%m-%d at %H:%M UTC", rest)?.to_datetime().ok()?;
        return Offset::UTC.to_timestamp(time).ok();
    }
    // Codex, in this machine's time zone, and with a date unless that is today.
    let (_, rest) = error.split_once("ry again at ")?;
    let dated = ["st", "nd", "rd", "th"].into_iter().find_map(|suffix| {
        let format = format!("%b %d{suffix}, %Y %I:%M %p");
        parse(&format, rest)?.to_datetime().ok()
    });
    let today = |time: Time| local.to_datetime(now).date().to_datetime(time);
    let time = dated.or_else(|| parse("%I:%M %p", rest)?.to_time().ok().map(today))?;
    local.to_timestamp(time).ok()?.checked_add(ROUNDING).ok()
}

fn parse(format: &str, text: &str) -> Option<BrokenDownTime> {
    let parsed = BrokenDownTime::parse_prefix(format, text);
    parsed.ok().map(|(time, _)| time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_is_read_where_its_day_and_zone_are_certain() {
        let now = "2026-12-26T11:00:00Z".parse().expect("a time");
        let local = TimeZone::fixed(Offset::constant(2));
        for (error, expected) in [
            (
                "You will regain access on 2027-01-01 at 00:00 UTC.",
                Some("2027-01-01T00:00:00Z"),
            ),
            (
                "Upgrade, or try again at 2:21 PM.",
                Some("2026-12-26T12:22:00Z"),
            ),
            (
                "Try again at Jan 3rd, 2027 9:05 AM.",
                Some("2027-01-03T07:06:00Z"),
            ),
            ("Try again at your leisure.", None),
            ("You've hit your limit, resets 5pm", None),
        ] {
            let found = read(error, now, &local).map(|it| it.to_string());
            assert_eq!(found.as_deref(), expected, "{error}");
        }
    }
}
