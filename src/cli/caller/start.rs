//! Telling the agent where a new conversation starts.

use std::collections::BTreeSet;

use a2a_types::{Message, Part};
use anyhow::{Context, ensure};

use super::apply::Checkout;
use crate::{
    a2a::start::{Asked, BUNDLE_TYPE},
    cli::terminal::note,
};

/// What fits, as base64, in a message.
const MAX_BUNDLE_BYTES: u64 = 11 << 20;
/// Each of the nearest is named, and ever fewer of those before them.
const NEAREST: usize = 40;
const MOST_READ: &str = "--max-count=100000";

#[derive(clap::Args)]
pub struct Start {
    /// Start a new conversation from this branch, tag, commit or refs/pull/N/head. HEAD means this checkout's
    #[arg(long, value_name = "REF", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    from: Option<String>,

    /// Start a new conversation from this branch of the remote, and push there
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    branch: Option<String>,
}

impl Start {
    /// With a checkout to apply to, the agent starts as near to that as it can, and refuses another repository's.
    pub fn add_to(
        self,
        message: &mut Message,
        applies_to: Option<&Checkout>,
    ) -> anyhow::Result<()> {
        let ancestors = applies_to
            .map(Checkout::ancestors)
            .transpose()?
            .unwrap_or_default();
        let mut asked = Asked {
            title: None,
            from: self.from,
            branch: self.branch,
            ancestors,
        };
        if asked.from.as_deref() == Some("HEAD") {
            let checkout = Checkout::find("--from HEAD")?;
            let head = checkout
                .git
                .commit("HEAD")?
                .context("this checkout has no commit yet")?;
            message.parts.extend(checkout.bundle()?);
            if !checkout
                .git
                .run(&[
                    "--no-optional-locks",
                    "status",
                    "--porcelain",
                    "--untracked-files=no",
                ])?
                .is_empty()
            {
                note("Warning: your uncommitted changes are not sent.");
            }
            asked.from = Some(head.to_string());
        }
        message.metadata = asked.to_metadata().map(FromIterator::from_iter);
        Ok(())
    }
}

impl Checkout {
    /// `HEAD` and some commits before it, nearest first. Among them are the last that were pushed.
    fn ancestors(&self) -> anyhow::Result<Vec<String>> {
        if self.git.commit("HEAD")?.is_none() {
            return Ok(Vec::new());
        }
        let own = self.git.run(&[
            "rev-list",
            "--boundary",
            "--max-count=1000",
            "HEAD",
            "--not",
            "--remotes",
        ])?;
        let pushed: BTreeSet<_> = own
            .lines()
            .filter_map(|line| line.strip_prefix('-'))
            .take(NEAREST)
            .collect();
        let all = self.git.run(&["rev-list", MOST_READ, "HEAD"])?;
        let (count, mut next) = (all.lines().count(), 0);
        let is_named = |(index, commit): &(usize, &str)| {
            let is_due = *index == next;
            if is_due {
                next += if next < NEAREST { 1 } else { next / 2 };
            }
            is_due || index + 1 == count || pushed.contains(commit)
        };
        Ok(all
            .lines()
            .enumerate()
            .filter(is_named)
            .map(|(_, commit)| commit.into())
            .collect())
    }

    /// The commits that `origin` is not known to have, if there are any.
    fn bundle(&self) -> anyhow::Result<Option<Part>> {
        let unpushed = ["HEAD", "--not", "--remotes=origin"];
        if self
            .git
            .run(&[&["rev-list", "-1"], &unpushed[..]].concat())?
            .is_empty()
        {
            return Ok(None);
        }
        let bytes = self
            .git
            .call(&[&["bundle", "create", "--quiet", "-"], &unpushed[..]].concat())
            .bytes_up_to(MAX_BUNDLE_BYTES)?;
        ensure!(
            bytes.len() as u64 <= MAX_BUNDLE_BYTES,
            "your commits are over {} MiB. Push them, and then send this again",
            MAX_BUNDLE_BYTES >> 20
        );
        Ok(Some(
            Part::raw(bytes)
                .with_filename("commits.bundle")
                .with_media_type(BUNDLE_TYPE),
        ))
    }
}
