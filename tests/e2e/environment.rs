//! Machines as people have them: proxies, missing certificates, inherited variables, a stuck log.
