//! Session state that the hook records for later processes, as one empty file for each flag.

use std::fs;

use crate::engine::hash;
use crate::platform;
use crate::store::raw;

pub enum SessionFlag<'a> {
    /// The mod has called curt in the session with this id. An environment variable would serve
    /// too, but once a mod has set one, the client takes 3 ms longer for each call.
    ModLoaded(&'a str),
    /// The client has moved the task with this id to the background.
    BackgroundTask(&'a str),
}

impl SessionFlag<'_> {
    fn get_file_name(&self) -> String {
        let (id, extension) = match self {
            Self::ModLoaded(session_id) => (session_id, "mod"),
            Self::BackgroundTask(task_id) => (task_id, "background"),
        };
        format!("{:x}.{extension}", hash(id.as_bytes()))
    }

    /// Creates the flag's file, or updates its modification time so that it does not expire.
    pub fn set(&self) {
        let (name, mut options) = (self.get_file_name(), platform::create_private_options());
        options.write(true).create(true).truncate(true);
        raw::prepare_call_state_directories()
            .any(|directory| options.open(directory.join(&name)).is_ok());
    }

    pub fn is_set(&self) -> bool {
        raw::list_call_state_directories()
            .any(|directory| directory.join(self.get_file_name()).exists())
    }

    pub fn clear(&self) {
        for directory in raw::list_call_state_directories() {
            let _ = fs::remove_file(directory.join(self.get_file_name()));
        }
    }
}
