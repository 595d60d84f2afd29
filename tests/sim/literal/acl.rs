//! A row of Valkey's ACL table, and the rules that change it.

use std::collections::BTreeSet;

use valkey_tls_operator::model::digest::sha256;

use crate::logins::BAD_RULE;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct User {
    pub is_on: bool,
    pub needs_no_password: bool,
    /// Hashes.
    pub passwords: BTreeSet<String>,
    /// These three hold rules as they were written, such as `~*`, `&*` and `+ping`.
    pub keys: BTreeSet<String>,
    pub channels: BTreeSet<String>,
    pub commands: BTreeSet<String>,
}

impl User {
    /// `default`, before any rule is given for it.
    pub fn open() -> User {
        let rules = ["on", "nopass", "~*", "&*", "+@all"];
        User::default().with_rules(&rules).unwrap()
    }

    /// Valkey takes all the rules or none.
    pub fn with_rules(mut self, rules: &[&str]) -> Result<User, String> {
        for rule in rules {
            self.apply(rule)?;
        }
        Ok(self)
    }

    fn apply(&mut self, rule: &str) -> Result<(), String> {
        match rule {
            "reset" => *self = User::default(),
            "on" | "off" => self.is_on = rule == "on",
            "nopass" | "resetpass" => {
                self.passwords.clear();
                self.needs_no_password = rule == "nopass";
            }
            "resetchannels" => self.channels.clear(),
            _ => match rule.split_at_checked(1) {
                Some(("#", hash)) => self.add_password(hash.into()),
                Some((">", password)) => self.add_password(sha256(password)),
                Some(("~", _)) => self.keys.extend([rule.into()]),
                Some(("&", _)) => self.channels.extend([rule.into()]),
                Some(("+", _)) if rule != BAD_RULE => self.commands.extend([rule.into()]),
                _ => return Err(format!("ERR Error in ACL SETUSER modifier '{rule}'")),
            },
        }
        Ok(())
    }

    fn add_password(&mut self, hash: String) {
        self.passwords.insert(hash);
        self.needs_no_password = false;
    }

    pub fn is_open(&self) -> bool {
        self.is_on && self.needs_no_password
    }

    pub fn accepts(&self, password: &str) -> bool {
        self.is_open() || (self.is_on && self.passwords.contains(&sha256(password)))
    }

    /// Of the categories, only `@all` is known.
    pub fn may_run(&self, words: &[&str]) -> bool {
        let command = format!("+{}", words[0].to_lowercase());
        let subcommand = format!("{command}|{}", words.get(1).unwrap_or(&"").to_lowercase());
        ["+@all", &command, &subcommand]
            .iter()
            .any(|rule| self.commands.contains(*rule))
    }
}
