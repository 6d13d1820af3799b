//! Remote URLs: whose host one is, and what a submodule's stands for.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Http,
    Ssh,
    File,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Url<'a> {
    pub transport: Transport,
    /// Everything before the path, such as `https://host:8443` or `git@host:`.
    pub origin: &'a str,
    pub path: &'a str,
}

impl<'a> Url<'a> {
    /// `None` for what git could take for an option or a helper, and for a URL with a password.
    pub fn parse(url: &'a str) -> Option<Self> {
        let (transport, end) = match url.split_once("://") {
            Some((scheme, rest)) => {
                let transport = match scheme {
                    "https" | "http" => Transport::Http,
                    "ssh" => Transport::Ssh,
                    "file" => Transport::File,
                    _ => return None,
                };
                (transport, scheme.len() + 3 + rest.find('/').unwrap_or(rest.len()))
            }
            None => (Transport::Ssh, url.find(':').filter(|colon| !url[..*colon].contains('/'))? + 1),
        };
        let parsed = Self { transport, origin: &url[..end], path: &url[end..] };
        let (user, host) = parsed.user_and_host();
        let plain = !url.contains(char::is_control) && !user.contains(':') && !parsed.path.starts_with([':', '-']);
        (plain && !user.starts_with('-') && !host.starts_with('-') && host.is_empty() == (transport == Transport::File))
            .then_some(parsed)
    }

    fn user_and_host(&self) -> (&'a str, &'a str) {
        let authority =
            self.origin.split_once("://").map_or(self.origin.trim_end_matches(':'), |(_, authority)| authority);
        authority.rsplit_once('@').unwrap_or(("", authority))
    }

    /// With the port, if there is one.
    pub fn host(&self) -> &'a str {
        self.user_and_host().1
    }

    /// The origin without a user, as git's per-URL settings want it.
    pub fn site(&self) -> String {
        format!("{}://{}", self.origin.split("://").next().unwrap_or_default(), self.host())
    }
}

/// A submodule's URL in full. Only a repository on this machine may name another one on it.
pub fn of_submodule(parent: &str, given: &str) -> Option<String> {
    let parent = Url::parse(parent)?;
    let url = if given.starts_with("./") || given.starts_with("../") {
        let mut parts: Vec<_> = parent.path.trim_end_matches('/').split('/').collect();
        for part in given.split('/') {
            match part {
                "." | "" => {}
                ".." => drop(parts.pop().filter(|popped| !popped.is_empty())?),
                name => parts.push(name),
            }
        }
        format!("{}{}", parent.origin, parts.join("/"))
    } else if given.starts_with('/') {
        format!("file://{given}")
    } else {
        given.into()
    };
    let transport = Url::parse(&url)?.transport;
    (transport != Transport::File || parent.transport == Transport::File).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn submodule_urls() {
        for (parent, given, expected) in [
            ("https://h/acme/app.git", "../lib.git", Some("https://h/acme/lib.git")),
            ("https://h/acme/app/", "../../other/lib", Some("https://h/other/lib")),
            ("git@h:acme/app", "./lib", Some("git@h:acme/app/lib")),
            ("git@h:acme/app", "../../lib", Some("git@h:lib")),
            ("file:///srv/app", "/srv/lib", Some("file:///srv/lib")),
            ("https://h/app", "ssh://git@other:2222/lib", Some("ssh://git@other:2222/lib")),
            ("https://h/app", "../../evil.example/lib", None),
            ("https://h/app", "/etc", None),
            ("https://h/app", "file:///etc", None),
            ("https://h/app", "ext::sh -c id", None),
            ("https://h/app", "--upload-pack=id", None),
            ("https://h/app", "-oProxyCommand=id:x", None),
            ("https://h/app", "ssh://-oProxyCommand=id/x", None),
            ("https://h/app", "https://me:secret@h/lib", None),
            ("https://h/app", "git://h/lib", None),
        ] {
            assert_eq!(of_submodule(parent, given).as_deref(), expected, "{given}");
        }
    }
}
