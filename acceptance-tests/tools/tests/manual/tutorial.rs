//! Follows `docs/guides/tutorial.md` as a reader would, taking every command and file from the page.
//!
//! | Block | Is |
//! |---|---|
//! | `sh` | Commands, one to a line |
//! | `text` | What the last command printed, where `...` stands for any text. Its introduction gives any exit code but 0 |
//! | `terraform` | The file that its introduction names last |
//! | `diff` | A change to that file |

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use gpufleet_suite::{provider_executable, repository_root};
use regex::Regex;

use crate::{CodeBlock, code_blocks, on_one_line};

/// A program that ends with the test, even if the test fails.
struct Process {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, output }
    }

    /// Reads up to the line that starts with `marker`. Returns what came before, and the rest of that line.
    fn read_until(&mut self, marker: &str) -> (String, String) {
        let mut text = String::new();
        for line in self.output.by_ref().map(Result::unwrap) {
            match line.strip_prefix(marker) {
                Some(rest) => return (text, rest.to_owned()),
                None => text += &format!("{line}\n"),
            }
        }
        panic!("the program ended early:\n{text}")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The reader's second terminal.
struct Terminal {
    shell: Process,
    folder: PathBuf,
}

impl Terminal {
    /// Returns what the command printed, and its exit code.
    fn run(&mut self, command: &str) -> (String, String) {
        let input = self.shell.child.stdin.as_mut().unwrap();
        writeln!(input, "{{ {command}\n}} </dev/null 2>&1; printf '\\n@@%s %s\\n' $? \"$PWD\"")
            .unwrap();
        let (printed, ending) = self.shell.read_until("@@");
        let (code, folder) = ending.split_once(' ').unwrap();
        self.folder = folder.into();
        (printed, code.to_owned())
    }

    fn run_all(&mut self, commands: &str, shown: Option<&CodeBlock>) {
        let mut commands = commands.lines().peekable();
        while let Some(command) = commands.next() {
            let (printed, code) = self.run(command);
            let shown = shown.filter(|_| commands.peek().is_none());
            let stated = shown.and_then(|it| last_match(r"exits with code (\d)", &it.introduction));
            assert_eq!(code, stated.unwrap_or("0"), "$ {command}\n{printed}");
            if let Some(CodeBlock { code: shown, .. }) = shown {
                assert!(matches(shown, &printed), "$ {command}\n{printed}The page shows:\n{shown}");
            }
        }
    }

    fn file_named_by(&self, block: &CodeBlock) -> PathBuf {
        self.folder.join(last_match(r"`(\w+\.tf)`", &block.introduction).expect("a file is named"))
    }
}

fn last_match<'a>(pattern: &str, text: &'a str) -> Option<&'a str> {
    Some(Regex::new(pattern).unwrap().captures_iter(text).last()?.get(1)?.as_str())
}

/// Colours, the frame around a diagnostic and line breaks depend on the terminal, and are not compared.
fn matches(shown: &str, printed: &str) -> bool {
    let decoration = Regex::new(r"\x1b\[[\d;]*m|[╷│╵]").unwrap();
    let plain = |text| on_one_line(&decoration.replace_all(text, ""));
    let shown = plain(shown);
    let parts = Vec::from_iter(shown.split("...").map(|part| regex::escape(part.trim())));
    Regex::new(&format!("^{}$", parts.join(".*"))).unwrap().is_match(&plain(printed))
}

fn patched(text: &str, diff: &str) -> String {
    let side = |sign| -> String {
        diff.split_inclusive('\n').filter_map(|line| line.strip_prefix([sign, ' '])).collect()
    };
    assert_eq!(text.matches(&side('-')).count(), 1, "{diff}does not apply to:\n{text}");
    text.replace(&side('-'), &side('+'))
}

#[test]
fn the_tutorial_works_word_for_word() {
    // This is what `make sandbox` runs.
    let mut sandbox = Command::new(env!("CARGO_BIN_EXE_gpufleet-tools"));
    let mut sandbox =
        Process::start(sandbox.arg("sandbox").env("GPUFLEET_PROVIDER", provider_executable()));
    sandbox.read_until("To use it, paste this");
    let (exports, _) = sandbox.read_until("Then try");

    let home = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(home.path());
    shell.env("HOME", home.path()).env("TMPDIR", home.path());
    let mut terminal = Terminal { shell: Process::start(&mut shell), folder: home.path().into() };
    assert_eq!(terminal.run(&exports).1, "0");

    let blocks = code_blocks(&repository_root().join("docs/guides/tutorial.md"));
    assert!(!blocks.is_empty());
    let mut blocks = blocks.iter().peekable();
    while let Some(block) = blocks.next() {
        match block.language.as_str() {
            "sh" => terminal.run_all(&block.code, blocks.next_if(|it| it.language == "text")),
            "terraform" => fs::write(terminal.file_named_by(block), &block.code).unwrap(),
            "diff" => {
                let file = terminal.file_named_by(block);
                fs::write(&file, patched(&fs::read_to_string(&file).unwrap(), &block.code))
                    .unwrap();
            }
            other => panic!("nothing checks this {other} block:\n{}", block.code),
        }
    }
}

#[test]
fn only_an_ellipsis_stands_for_other_text() {
    let printed = "│ \x1b[1mError:\x1b[0m 5 replicas\n│ x 2 GPUs.\nDone";
    assert!(matches("Error: 5 replicas x 2 GPUs.\n...", printed));
    for shown in ["Error: 4 replicas ...", "Error: 5 replicas x 2 GPUs.", "... Done ... Error: ..."]
    {
        assert!(!matches(shown, printed), "{shown}");
    }
}
