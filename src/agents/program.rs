//! Checks that a worker can start, so that a mistake is named before there is a job to fail.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::job::Env;
use crate::sys;

/// What `execvp` searches when there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// As much of a script's first line as Linux reads.
const SHEBANG_BYTES: u64 = 256;

pub(crate) fn check_directory(dir: &Path) -> Result<(), String> {
    match dir.metadata() {
        Ok(found) if found.is_dir() => Ok(()),
        Ok(_) => Err(format!("{} is not a directory", dir.display())),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(format!("the directory {} does not exist", dir.display()))
        }
        Err(error) => Err(format!("cannot enter {}: {error}", dir.display())),
    }
}

fn search(program: &str, env: &Env, cwd: &Path) -> Option<PathBuf> {
    let dirs = env.get("PATH").map_or(DEFAULT_PATH, String::as_str).split(':');
    dirs.map(|dir| cwd.join(dir).join(program)).find(|path| sys::is_executable(path))
}

/// The file that `program` would run.
pub fn find_program(program: &str, env: &Env, cwd: &Path) -> Result<PathBuf, String> {
    let file = cwd.join(program);
    let path = if !program.contains('/') {
        search(program, env, cwd).ok_or("is not on your PATH")
    } else if sys::is_executable(&file) {
        Ok(file)
    } else if file.exists() {
        Err("is not an executable file; `chmod +x` makes a script one")
    } else {
        Err("does not exist")
    };
    let path = path.map_err(|why| format!("`{program}` {why}"))?;
    let mut start = Vec::new();
    let _ = std::fs::File::open(&path).and_then(|f| f.take(SHEBANG_BYTES).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let Some(line) = start.strip_prefix("#!").and_then(|rest| rest.split('\n').next()) else {
        return Ok(path);
    };
    if line.ends_with('\r') {
        return Err(format!("`{program}` has Windows line ends; save it with Unix ones"));
    }
    let missing = match line.split_whitespace().collect::<Vec<_>>()[..] {
        [interpreter, ..] if !sys::is_executable(&cwd.join(interpreter)) => interpreter,
        [env_program, name]
            if env_program.ends_with("/env")
                && !name.starts_with('-')
                && !name.contains(['/', '=']) =>
        {
            if search(name, env, cwd).is_some() {
                return Ok(path);
            }
            name
        }
        _ => return Ok(path),
    };
    Err(format!("`{program}` needs the interpreter `{missing}`, which is not installed"))
}
