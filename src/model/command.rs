//! A command for a Valkey server, as data.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Command(Vec<String>);

impl Command {
    pub fn new<Word: ToString>(words: impl IntoIterator<Item = Word>) -> Command {
        Command(Vec::new()).with_all(words)
    }

    pub fn config_set(settings: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Command {
        let start = Command::new(["CONFIG", "SET"]);
        settings
            .into_iter()
            .fold(start, |command, (name, value)| command.with(name).with(value))
    }

    pub fn with(self, word: impl ToString) -> Command {
        self.with_all([word])
    }

    pub fn with_all<Word: ToString>(mut self, words: impl IntoIterator<Item = Word>) -> Command {
        self.0.extend(words.into_iter().map(|word| word.to_string()));
        self
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}
