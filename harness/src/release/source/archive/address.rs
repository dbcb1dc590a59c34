//! The address of an index or an archive. It may hold a password or a token, which is never shown.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use serde::{Serialize, Serializer};
use url::Url;

use crate::release::config::ReleaseSettings;
use crate::util::digest;

#[derive(Clone, PartialEq)]
pub struct Address(Url);

impl Address {
    /// The error does not repeat the text, since a password in it could not be told from the rest.
    pub fn parse(text: &str) -> Result<Self> {
        let url = Url::parse(text.trim()).ok();
        let url = url.filter(|url| ["http", "https", "file"].contains(&url.scheme()));
        url.map(Self).context("this is no address that starts with https://, http:// or file://")
    }

    /// The whole address, with its secrets.
    pub fn url(&self) -> &Url {
        &self.0
    }

    pub fn local_file(&self) -> Option<PathBuf> {
        (self.0.scheme() == "file").then(|| self.0.to_file_path().ok())?
    }

    pub fn file_name(&self) -> String {
        let last = self.0.path().rsplit('/').next().unwrap_or_default();
        percent_decode_str(last).decode_utf8_lossy().into_owned()
    }

    /// What tells this address from others. That includes the query, so it is only for hashing.
    pub fn identity(&self) -> String {
        format!("{}?{}", self.to_string().trim_end_matches('/'), self.0.query().unwrap_or_default())
    }

    pub fn mirrored(&self, settings: &ReleaseSettings) -> Result<Self> {
        Self::parse(&settings.mirrored(self.0.as_str()))
            .with_context(|| format!("cannot use the mirror of {self}"))
    }

    pub fn with_final_slash(&self) -> Self {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/", self.0.path().trim_end_matches('/')));
        Self(url)
    }

    /// The address of a folder below this one.
    pub fn folder(&self, name: &str) -> Self {
        let Self(mut url) = self.with_final_slash();
        url.set_path(&format!("{}{name}/", url.path()));
        Self(url)
    }

    /// Follows a link in the page that was asked for at this address, and that came from `page`.
    /// The password is passed on to the same server only.
    pub fn follow(&self, page: &Url, link: &str, settings: &ReleaseSettings) -> Result<Self> {
        let mut target = Self::parse(page.join(link)?.as_str())?;
        ensure!(
            target.0.scheme() != "file" || self.0.scheme() == "file",
            "{self} links to a file of this machine"
        );
        if target.0.origin() != self.0.origin() {
            return target.mirrored(settings);
        }
        if target.0.username().is_empty() {
            // These fail only for an address with no host.
            let _ = target.0.set_username(self.0.username());
            let _ = target.0.set_password(self.0.password());
        }
        Ok(target)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        use url::Position::{AfterPath, BeforeHost};
        write!(formatter, "{}://{}", self.0.scheme(), &self.0[BeforeHost..AfterPath])
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&digest::sha256(self.identity()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_goes_to_its_own_server_alone() {
        let index = Address::parse("https://me:p%40ss@a.example/simple/x/?token=t").unwrap();
        assert_eq!(index.to_string(), "https://a.example/simple/x/");
        let page = Url::parse("https://a.example/simple/x/").unwrap();
        let follow = |link| index.follow(&page, link, &ReleaseSettings::default());
        assert_eq!(
            follow("../x.whl").unwrap().0.as_str(),
            "https://me:p%40ss@a.example/simple/x.whl"
        );
        assert_eq!(follow("//b.example/x.whl").unwrap().0.as_str(), "https://b.example/x.whl");
        assert!(follow("file:///x.whl").is_err());
    }
}
