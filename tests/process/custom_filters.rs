//! Tests of user and project filters.

use crate::{PASSING_TESTS_SCRIPT, TestEnvironment};

const DEPLOY_SCRIPT: &str = "printf 'Uploading chunk %s of the bundle\\n' $(seq 40); echo deployed";
const DEPLOY_FILTER: &str = "commands = ['deploy']\nrules = [{ drop = '^Uploading' }]\n";

fn create_deploy_environment() -> TestEnvironment {
    let environment = TestEnvironment::with_cargo(&format!(
        "{PASSING_TESTS_SCRIPT}; echo 'note: cache is warm'; echo end"
    ));
    environment.install_tool("deploy", DEPLOY_SCRIPT);
    environment
}

#[test]
fn a_user_filter_applies_on_every_route() {
    let environment = create_deploy_environment();
    environment.write_file("home/.config/curt/filters/deploy.toml", DEPLOY_FILTER);
    assert_eq!(environment.get_stdout("curt deploy"), "deployed\n");
    assert_eq!(
        environment.get_stdout("deploy | curt filter --command 'cd x && deploy | tail -50'"),
        "deployed\n"
    );
    assert!(environment.get_stdout("curt rewrite deploy").contains("curt run deploy"));
    assert!(environment.get_stdout("curt filters list").contains("filters/deploy.toml"));
}

#[test]
fn a_project_filter_applies_only_in_its_trusted_version() {
    let environment = create_deploy_environment();
    let raw_output = environment.get_stdout("curt deploy");
    assert!(raw_output.contains("Uploading"), "{raw_output}");
    environment.write_file("work/.curt/filters/deploy.toml", DEPLOY_FILTER);
    assert_eq!(environment.get_stdout("curt deploy"), raw_output);
    assert!(environment.run_shell("curt filters list").stderr.contains("curt filters trust"));
    environment.get_stdout("curt filters trust");
    assert_eq!(environment.get_stdout("curt deploy"), "deployed\n");
    environment
        .write_file("work/.curt/filters/deploy.toml", DEPLOY_FILTER.replace("^Uploading", "."));
    assert_eq!(environment.get_stdout("curt deploy"), raw_output);
}

#[test]
fn a_built_in_filter_can_be_extended_or_replaced() {
    let environment = create_deploy_environment();
    let path = "home/.config/curt/filters/cargo-test.toml";
    environment.write_file(path, "extend = true\nrules = [{ drop = '^note: cache' }]");
    assert!(environment.get_stdout("curt cargo test").starts_with("end\n[curt: 41 lines"));
    environment.write_file(path, "commands = ['cargo test']\nrules = [{ drop = 'case_[1-9]' }]");
    assert!(
        environment
            .get_stdout("curt cargo test")
            .starts_with("note: cache is warm\nend\n[curt: 40 lines")
    );
}

#[test]
fn an_invalid_filter_is_skipped_and_reported_with_its_line_number() {
    let environment = create_deploy_environment();
    environment.write_file(
        "home/.config/curt/filters/cargo-test.toml",
        "commands = ['cargo test']\nrules = [{ drop = '(' }]",
    );
    assert!(environment.get_stdout("curt cargo test").contains("end\n[curt: 40 lines"));
    let test_output = environment.run_shell("curt filters test");
    assert!(
        test_output.status == 1
            && test_output.stdout.contains("cargo-test.toml:2: bad pattern '('"),
        "{}",
        test_output.stdout
    );
}

#[test]
fn filters_test_fails_on_a_missing_fact() {
    let environment = create_deploy_environment();
    environment.get_stdout("deploy | curt filters new deploy");
    assert!(environment.get_stdout("curt deploy").starts_with("Uploading chunk 1 of"));
    environment.write_file("home/.config/curt/filters/deploy.toml", DEPLOY_FILTER);
    assert!(
        environment
            .run_shell("curt filters test --lines")
            .stdout
            .contains("deploy:2 drop | Uploading chunk 7 ")
    );
    environment.write_file(
        "home/.config/curt/fixtures/deploy/sample/case.toml",
        "command = 'deploy'\nfacts = ['chunk 7']",
    );
    let test_output = environment.run_shell("curt filters test deploy");
    assert!(test_output.status == 1 && test_output.stdout.contains("LOST chunk 7"));
}
