//! Turns one of our Containerfiles into an Apptainer definition file.
//!
//! It knows only the instructions that the templates in `containers/` use, and refuses any other.

use anyhow::{Context, Result, bail};
use itertools::Itertools;

/// A definition file, and what must lie beside it when it is built.
#[derive(Default)]
pub struct DefinitionFile {
    pub text: String,
    /// The file name and the reference of each image that a stage starts from.
    pub bases: Vec<(String, String)>,
    /// The file name and the address of each file to download.
    pub downloads: Vec<(String, String)>,
}

#[derive(Default)]
struct Stage {
    header: String,
    /// `%files` sections.
    copies: String,
    script: String,
}

impl DefinitionFile {
    pub fn translate(containerfile: &str) -> Result<Self> {
        let joined = containerfile.replace("\\\n", " ");
        let lines = joined.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut definition = Self::default();
        let mut stages = Vec::new();
        for line in lines {
            if let Some(base) = line.strip_prefix("FROM ") {
                stages.push(definition.start_stage(base));
            } else {
                let stage = stages.last_mut().context("the recipe does not start with FROM")?;
                definition.add_instruction(stage, line)?;
            }
        }
        for Stage { header, copies, script } in stages {
            definition.text += &format!("{header}\n{copies}");
            if !script.is_empty() {
                definition.text += &format!("%post\n{script}\n");
            }
        }
        Ok(definition)
    }

    fn start_stage(&mut self, base: &str) -> Stage {
        let (reference, name) = base.split_once(" AS ").unwrap_or((base, "final"));
        let file = format!("base-{name}");
        let header = format!("Bootstrap: localimage\nFrom: {file}\nStage: {name}\n");
        self.bases.push((file, reference.to_owned()));
        Stage { header, ..Stage::default() }
    }

    fn add_instruction(&mut self, stage: &mut Stage, line: &str) -> Result<()> {
        // Apptainer lays the host's /tmp over the image's, which would hide a file copied there.
        let line = line.replace(" /tmp/", " /var/cache/");
        match line.split(' ').collect_vec()[..] {
            ["USER", "root"] => {}
            ["ARG", setting] => stage.script += &format!("export {setting}\n"),
            ["RUN", ..] => stage.script += &format!("({})\n", &line["RUN ".len()..]),
            ["COPY", from, to] => stage.copies += &format!("%files\n{from} {to}\n\n"),
            ["COPY", flag, from, to] if let Some(other) = flag.strip_prefix("--from=") => {
                stage.copies += &format!("%files from {other}\n{from} {to}\n\n");
            }
            ["ADD", address, to] => {
                let file = format!("download-{}", self.downloads.len());
                stage.copies += &format!("%files\n{file} {to}\n\n");
                self.downloads.push((file, address.to_owned()));
            }
            _ => bail!("Apptainer has nothing like `{line}`"),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_downloaded_to_where_the_script_reads_it() {
        let recipe = "# Note\nFROM a/b:1\nUSER root\nADD https://x/k /tmp/k\nRUN cat \\\n/tmp/k\n";
        let definition = DefinitionFile::translate(recipe).unwrap();
        assert_eq!(definition.bases, [("base-final".into(), "a/b:1".into())]);
        assert_eq!(definition.downloads, [("download-0".into(), "https://x/k".into())]);
        let end = "%files\ndownload-0 /var/cache/k\n\n%post\n(cat  /var/cache/k)\n\n";
        assert!(definition.text.ends_with(end), "{}", definition.text);
        assert!(DefinitionFile::translate("FROM a\nENV A=1").is_err());
    }
}
