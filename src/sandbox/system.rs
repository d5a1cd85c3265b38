//! What every sandbox has of the machine.

use std::{
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{Mount, Sandbox};

const FOLDERS: [&str; 13] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/sys",
    "/snap",
    "/nix/store",
    "/gnu/store",
    "/var/lib/ca-certificates",
];
/// These often lead into `/run`, whose sockets are ways out.
const LINKS: [&str; 2] = ["/etc/resolv.conf", "/etc/hosts"];
const VARIABLES: [&str; 18] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TZ",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "HTTP_PROXY",
    "http_proxy",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
];
/// Each names certificates, as a proxy's.
const CERTIFICATES: [&str; 9] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
];

impl Sandbox {
    pub(super) fn add_system(&mut self) {
        for folder in FOLDERS.map(Path::new) {
            match fs::read_link(folder) {
                Ok(target) => self.add(folder, Mount::Link(target)),
                Err(_) => self.show(folder),
            }
        }
        self.inherit(&VARIABLES);
        let certificates = self
            .inherit(&CERTIFICATES)
            .into_iter()
            .flat_map(env::var_os);
        for path in certificates.map(PathBuf::from).chain(LINKS.map(Into::into)) {
            self.show(&path);
        }
        if rustix::process::geteuid().is_root() {
            self.hide_roots_secrets("/etc".as_ref());
        }
    }

    /// Root keeps no privilege in the sandbox, but still owns these.
    fn hide_roots_secrets(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(found) if found.mode() & 0o004 == 0 && found.len() > 0 => {
                    self.add(entry.path(), Mount::Hidden)
                }
                Ok(found) if found.is_dir() => self.hide_roots_secrets(&entry.path()),
                _ => {}
            }
        }
    }
}
