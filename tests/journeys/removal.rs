//! Every way in which removing a worktree could destroy work.

use std::path::Path;

use fastrand::Rng;

use crate::support::{Home, text};
use crate::worktrees::{in_worktree, left_in_git, repository};

fn branch(home: &Home, job: &str) -> String {
    home.row(job)["worktree"]["branch"].as_str().unwrap().into()
}

#[test]
fn a_worktree_that_holds_work_stays_and_the_user_is_told_why() {
    let home = repository();
    home.sh("echo key > .env");
    for (script, why) in [
        ("echo edit >> src/lib", "uncommitted changes"),
        ("git config status.showUntrackedFiles no; touch new", "uncommitted changes"),
        ("git commit -qm unpushed --allow-empty", "neither merged nor pushed"),
        (
            "git switch -q --detach; git commit -qm detached --allow-empty",
            "neither merged nor pushed",
        ),
        (
            "git commit -qm left --allow-empty; git switch -q --detach HEAD~",
            "neither merged nor pushed",
        ),
        ("echo other > .env", "the ignored file .env"),
        ("mkdir data; echo rows > data/shop.db", "the ignored file data"),
        ("mkdir target; echo weights > target/model", "the ignored file target"),
        ("git worktree lock .", "locked"),
        ("echo broken > .git", ".git file has been changed"),
        ("rm .git", ".git file has been changed"),
        ("git update-index --skip-worktree src/lib; echo edit >> src/lib", "uncommitted changes"),
        (
            "git update-index --assume-unchanged src/lib; echo edit >> src/lib",
            "uncommitted changes",
        ),
        ("echo staged > new; git add new; rm new", "uncommitted changes"),
        ("chmod +x src/lib; git commit -qam mode", "neither merged nor pushed"),
        (
            "mkdir data; touch data/pyvenv.cfg; echo own > data/script.py",
            "the ignored file data/script.py",
        ),
        ("git init -q data", "the ignored file data"),
        (
            "echo edit >> src/lib; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi --autostash HEAD",
            "a rebase is under way",
        ),
    ] {
        let (job, path) = in_worktree(&home, script);
        home.ok(&["stop", &job]);
        let remark = home.remark(&["rm", &job]);
        assert!(remark.contains(&path) && remark.contains(why), "{script}: {remark}");
        assert!(std::path::Path::new(&path).join("src/lib").exists());
    }
}

#[test]
fn merged_work_goes_and_a_worktree_that_another_job_uses_stays() {
    let home = repository();
    let (merged, _) = in_worktree(
        &home,
        "mkdir target; touch target/built target/CACHEDIR.TAG; git commit -qm merged --allow-empty",
    );
    home.sh(&format!("git merge -q {}", home.row(&merged)["worktree"]["branch"].as_str().unwrap()));
    assert!(home.remark(&["rm", &merged]).contains("was removed"));

    let (job, path) = in_worktree(&home, "true");
    let tenant = home.ok(&["exec", "--cwd", &format!("{path}/src"), "--", "sleep", "90"]);
    assert!(home.remark(&["rm", &job]).contains(&format!("job {tenant} works in it")));
}

#[test]
fn a_checkout_or_worktree_that_roost_did_not_make_is_never_touched() {
    let home = repository();
    home.sh("git worktree add -q ../own");
    for dir in [".", "../own"] {
        home.ok(&["rm", &home.ok(&["run", "--cwd", dir, "hello"])]);
    }
    assert_eq!(
        home.sh("cat src/lib ../own/src/lib; git branch --format '%(refname:short)'"),
        "a\nb\na\nb\nmain\nown"
    );
}

#[test]
fn squashed_or_rebased_work_goes_and_its_tip_is_kept_for_thirty_days() {
    let home = repository();
    home.sh("git update-ref refs/roost/2020-01-01/old/tip HEAD");
    let landings = ["git merge -q --squash $B; git commit -qm squashed", "git cherry-pick ..$B"];
    for (n, landing) in landings.into_iter().enumerate() {
        let work = format!(
            "for step in 1 2; do echo $step >> work{n}; git add .; git commit -qm $step; done"
        );
        let (job, _) = in_worktree(&home, &work);
        let (branch, change_again) =
            (branch(&home, &job), format!("echo later > work{n}; git commit -qam later"));
        let tip = home.sh(&format!("git rev-parse {branch}"));
        home.sh(&format!(
            "git commit -qm between --allow-empty; B={branch}; {landing}; {change_again}"
        ));
        assert!(home.remark(&["rm", &job]).contains("was removed"), "{landing}");
        assert!(home.sh("git for-each-ref refs/roost").contains(&tip));
    }
    assert!(left_in_git(&home).is_empty() && !home.sh("git for-each-ref").contains("2020"));
}

#[test]
fn the_last_ref_to_a_commit_stays_also_when_two_are_removed_at_once() {
    let home = repository();
    home.sh("git switch -qc draft; git commit -qm only --allow-empty");
    let [(first, _), (second, _)] = ["true", "true"].map(|script| in_worktree(&home, script));
    home.sh("git switch -q main; git branch -qD draft");
    home.sh(&format!("roost rm {first} & roost rm {second}; wait"));
    assert_eq!(home.sh("git log --branches --format=%s | sort"), "one\nonly");
    assert_eq!(home.json(&["worktrees", "--json"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_worktree_that_stays_is_listed_and_discarding_it_can_be_undone() {
    let home = repository();
    let (job, path) = in_worktree(&home, "echo edit >> src/lib; echo key > .env; ln -s src link");
    assert_eq!(home.json(&["worktrees", "--json"])[0]["job"], job);
    home.refuses(&["rm", &path], "belongs to job");
    home.ok(&["rm", &job]);
    home.ok(&["daemon", "stop"]);
    let listed = home.ok(&["worktrees"]);
    assert!(listed.contains("no job") && listed.contains("uncommitted changes"), "{listed}");
    let name = listed.split(' ').next().unwrap();
    home.refuses(&["rm", name], "uncommitted changes");
    let said = home.remark(&["rm", "--discard", name]);
    assert!(!Path::new(&path).exists() && left_in_git(&home).is_empty());
    home.sh(&said.split('`').nth(1).unwrap().replace("DIR", "../back"));
    assert_eq!(home.sh("cd ../back; cat link/lib .env"), "a\nb\nedit\nkey");
}

#[test]
fn a_change_has_landed_only_at_its_own_place_however_its_neighbours_have_changed() {
    let home = repository();
    let block = |name: &str, last: &str| format!("{name}:\n a\n b\n c\n{last} d\n e\n f\n");
    let set = |second: &str| {
        format!("printf '{}{}' > hosts", block("staging", " tls\n"), block("live", second))
    };
    home.sh(&format!("{}; git add .; git commit -qm hosts", set("")));
    let (job, _) = in_worktree(&home, &format!("{}; git commit -qam tls", set(" tls\n")));
    let branch = branch(&home, &job);
    assert!(home.remark(&["rm", &job]).contains("neither merged nor pushed"));
    home.sh("sed '$s/f/changed/' hosts > new; mv new hosts; git commit -qam near");
    home.refuses(&["rm", &branch], "neither merged nor pushed");
    home.sh(&format!("git merge -q --squash {branch}; git commit -qm squashed"));
    assert!(home.remark(&["rm", &branch]).contains("held no work"));
}

#[test]
fn a_file_in_the_place_of_a_submodule_is_work_and_an_unchanged_filtered_file_is_none() {
    let home = repository();
    home.sh(
        "git config filter.hide.clean 'tr a-z A-Z'; git config filter.hide.smudge 'tr A-Z a-z'
        echo 'hidden filter=hide' > .gitattributes; echo plain > hidden; git add .
        git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module; git commit -qm two",
    );
    let (clean, _) = in_worktree(&home, "true");
    assert!(home.remark(&["rm", &clean]).contains("held no work"));
    let (job, _) = in_worktree(&home, "rmdir module; echo precious > module");
    assert!(home.remark(&["rm", &job]).contains("uncommitted changes"));
}

#[test]
fn a_nested_repository_and_a_read_only_directory_are_discarded_and_come_back() {
    let home = repository();
    let nested = "git init -q in; cd in; git commit -qm inner --allow-empty; git gc -q; cd ..";
    let (job, path) =
        in_worktree(&home, &format!("{nested}; mkdir data; echo a > data/a; chmod 500 data"));
    let said = home.remark(&["rm", "--discard", &job]);
    assert_eq!(home.sh(&format!("ls $(dirname {path})")), "");
    home.sh(&said.split('`').nth(1).unwrap().replace("DIR", "../back"));
    assert_eq!(
        home.sh("cd ../back/in; mv .git-saved .git; git log --format=%s; cat ../data/a"),
        "inner\na"
    );
}

#[test]
fn links_and_moves_hide_no_worktree_and_none_is_deleted_for_them() {
    let home = repository();
    home.sh("mkdir -p ../state ../disk; ln -s ../disk ../state/worktrees");
    let [(linked, _), (moved, moved_path), (gone, gone_path), (orphan, _)] =
        ["echo edit >> src/lib"; 4].map(|script| in_worktree(&home, script));
    home.sh("roost daemon stop; touch ../disk/shop/.DS_Store");
    assert_eq!(home.ok(&["worktrees"]).lines().count(), 4);
    assert!(home.ok(&["diff", &linked]).contains("+edit"));

    home.sh(&format!("git worktree move {moved_path} ../moved; mv {gone_path} ../gone"));
    assert!(home.remark(&["rm", &moved]).contains("/moved, which was left alone"));
    assert!(home.remark(&["rm", &gone]).contains("deleted or moved"));
    assert_eq!(
        home.sh("git -C ../moved status -s; git -C ../gone status -s"),
        " M src/lib\n M src/lib"
    );

    home.sh("mv .git ../elsewhere");
    let said = home.remark(&["rm", "--discard", &orphan]);
    assert!(
        said.contains("is gone, so nothing can be saved") && !said.contains("--discard"),
        "{said}"
    );
}

/// What an agent might do. `$W` is a word that is nowhere else, and `$F` one of a few names.
const STEPS: &[&str] = &[
    "echo $W >> src/lib",
    "echo $W > $F",
    "echo $W > $F; git add $F",
    "echo $W > $F; git add -A; git commit -qm work",
    "echo $W >> src/lib; git commit -qam work",
    "git add -A; git commit -qm all",
    "git add -A; git commit -q --amend -m amended",
    "mkdir -p data; echo $W > data/$F",
    "echo $W > .env",
    "ln -sf $W link",
    "rm -f $F",
    "git stash -qu",
    "git stash pop",
    "git reset -q --hard HEAD~",
    "git reset -q --soft HEAD~",
    "git checkout -q .; git clean -fdxq",
    "git switch -q --detach",
    "git switch -qc side-$N",
    "git update-index --skip-worktree src/lib",
    "git update-index --assume-unchanged src/lib",
    "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi --autostash HEAD",
    "git rebase --abort",
    "git init -q nested; echo $W > nested/$F",
    "git -C $MAIN merge -q --ff-only $(git rev-parse HEAD)",
    "git -C $MAIN merge -q --squash $(git rev-parse HEAD) && git -C $MAIN commit -qm squashed",
];

/// Last steps, after most of which a worktree looks as if it held nothing.
const TIDY: [&str; 4] = [
    "true",
    "git add -A; git commit -qm last; git reset -q --hard main",
    "git add -A; git commit -qm last; git -C $MAIN merge -q --squash $(git rev-parse HEAD); git -C $MAIN commit -qm last",
    "git stash -q --all",
];

/// The words in a directory's files and links, and those that git's `roots` lead to from there.
fn words_in(home: &Home, dir: &str, roots: &str) -> Vec<String> {
    let script = format!(
        "cd {dir} && {{ grep -rha word- . --exclude-dir=.git; find . -type l -exec readlink {{}} +
         git rev-list --objects {roots} | cut -d' ' -f1 | git cat-file --batch; }} | grep -ao 'word-[0-9]*'"
    );
    let found = text(&home.command("sh").args(["-c", &script]).output().unwrap().stdout);
    found.lines().map(String::from).collect()
}

#[test]
fn whatever_was_done_in_a_worktree_no_byte_is_lost_with_it() {
    const STASHES: &str = "$(git stash list --format=%H)";
    let mut outcomes = [0; 3];
    for seed in 0..36 {
        let (home, mut rng) = (repository(), Rng::with_seed(seed));
        let steps = (0..rng.usize(1..7)).map(|n| {
            let (step, file) = (rng.choice(STEPS).unwrap(), rng.choice(["a", "b", "新"]).unwrap());
            format!("N={n} W=word-{n} F={file}; ({step}) || true\n")
        });
        let (steps, tidy) = (steps.collect::<String>(), TIDY[seed as usize % TIDY.len()]);
        let script = format!("MAIN={}\n{steps}({tidy}) || true", home.work.display());
        let (job, path) = in_worktree(&home, &script);
        let own = format!(
            "--all --reflog --indexed-objects {STASHES} $(cat $(git rev-parse --git-dir)/rebase-*/autostash)"
        );
        let before = words_in(&home, &path, &own);
        let discards = seed % 3 == 0;
        let said = home.remark(&[&["rm", &job], &["--discard"][..usize::from(discards)]].concat());
        let stays = Path::new(&path).exists();
        let mut after = words_in(&home, ".", &format!("--all {STASHES}"));
        after.extend(words_in(&home, &path, &own));
        let lost: Vec<_> = before.iter().filter(|word| !after.contains(word)).collect();
        assert!(
            lost.is_empty() && !(discards && stays),
            "seed {seed} lost {lost:?}: {said}\n{script}"
        );
        assert_eq!(home.ok(&["worktrees"]).is_empty(), !stays);
        outcomes[if discards { 2 } else { usize::from(stays) }] += usize::from(!before.is_empty());
    }
    assert!(outcomes.iter().all(|&count| count > 0), "removed, kept, discarded: {outcomes:?}");
}
