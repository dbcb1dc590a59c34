//! A web server on loopback that serves a folder, and misbehaves on request.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

pub enum Fault {
    Status(u16),
    /// Sends half of the file and hangs up.
    Disconnect,
    /// Sends half of the file, says so, and waits until the client has gone.
    Stall(mpsc::Sender<()>),
}

pub struct Server {
    pub address: String,
    state: Arc<State>,
}

struct State {
    root: PathBuf,
    /// Each of these makes one download of a package or an archive go wrong.
    faults: Mutex<VecDeque<Fault>>,
    downloads: Mutex<Vec<String>>,
}

impl Server {
    pub fn start(root: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let state =
            State { root: root.into(), faults: Mutex::default(), downloads: Mutex::default() };
        let state = Arc::new(state);
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || state.answer(stream));
            }
        });
        Self { address, state }
    }

    pub fn fail_next_download(&self, fault: Fault) {
        self.state.faults.lock().unwrap().push_back(fault);
    }

    /// The files that were requested since the last call, leaving out requests for a range.
    pub fn take_downloads(&self) -> Vec<String> {
        std::mem::take(&mut self.state.downloads.lock().unwrap())
    }
}

impl State {
    fn answer(&self, mut stream: TcpStream) -> io::Result<()> {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let mut words = head.first().map(String::as_str).unwrap_or_default().split(' ');
        let method = words.next().unwrap_or_default();
        let path = words.next().unwrap_or("/");
        let is_whole = method == "GET" && !head.iter().any(|line| line.starts_with("range:"));
        let mut fault = None;
        if is_whole {
            self.downloads.lock().unwrap().push(path.to_owned());
            if [".tar.bz2", ".tar.gz", ".whl"].iter().any(|end| path.ends_with(end)) {
                fault = self.faults.lock().unwrap().pop_front();
            }
        }
        let file = path[1..].split('?').next().unwrap_or_default();
        let page = if file.ends_with('/') { "index.html" } else { "" };
        let (status, body) = match (&fault, fs::read(self.root.join(format!("{file}{page}")))) {
            (Some(Fault::Status(status)), _) => (*status, Vec::new()),
            (_, Ok(body)) => (200, body),
            (_, Err(_)) => (404, Vec::new()),
        };
        let length = body.len();
        write!(
            stream,
            "HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
        )?;
        if method == "GET" {
            let sent = if fault.is_some() { length / 2 } else { length };
            stream.write_all(&body[..sent])?;
        }
        if let Some(Fault::Stall(reached)) = fault {
            reached.send(()).unwrap();
            stream.read_to_end(&mut Vec::new())?;
        }
        Ok(())
    }
}
