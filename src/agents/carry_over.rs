//! A conversation that began outside the sandbox has its transcript among all the others.

use std::{fs, io, path::Path};

use onit_actors::model::Caller;
use sha2::{Digest, Sha256};

use super::{Kind, Setup};
use crate::base::folders::{create_private, files_in, remove_all};

impl Setup {
    /// Copies it to the conversation's own folder, unless there is one already.
    pub fn carry_over(&self, conversation: &str, caller: &Caller) -> io::Result<()> {
        let (Some(kept), Some(files)) = (&self.conversation_folder, self.session_files()) else {
            return Ok(());
        };
        let (from, wanted) = match self.kind {
            _ if kept.exists() => return Ok(()),
            // Until journal format 2, each caller had one home.
            Kind::Hermes => (
                self.data_folder
                    .join("hermes")
                    .join(hex::encode(&Sha256::digest(caller.id.as_str())[..16])),
                "",
            ),
            _ if self.sandbox.is_some() => (files.home, conversation),
            _ => return Ok(()),
        };
        let draft = kept.with_extension("draft");
        remove_all(&draft)?;
        create_private(&draft)?;
        for file in files
            .names
            .iter()
            .flat_map(|name| files_in(&from.join(name), &|_| false))
        {
            let path = file.strip_prefix(&from).unwrap_or(Path::new(""));
            if path.to_string_lossy().contains(wanted) {
                fs::create_dir_all(draft.join(path.parent().unwrap_or(path)))?;
                fs::copy(&file, draft.join(path))?;
            }
        }
        fs::rename(draft, kept)
    }
}
