//! The usual Rust pool: workers queue on a Mutex around a channel, and main joins them.
use std::sync::{mpsc, Arc, Mutex};
use std::{process, thread, time::Duration};

// The Mutex's neighbours read as the owner and the users of a glibc mutex.
#[repr(C, align(8))]
struct Shared {
    turn: Mutex<()>,
    neighbours: [u32; 8],
}

fn main() {
    let shared = Arc::new(Shared { turn: Mutex::new(()), neighbours: [4_000_000, 1, 0, 0, 0, 0, 0, 0] });
    let (_sender, receiver) = mpsc::channel::<()>();
    let receiver = Arc::new(Mutex::new(receiver));
    let workers: Vec<_> = (0..4)
        .map(|_| {
            let (shared, receiver) = (shared.clone(), receiver.clone());
            let work = move || {
                let _turn = shared.turn.lock();
                receiver.lock().unwrap().recv().ok();
                shared.neighbours[0]
            };
            thread::Builder::new().name("worker".into()).spawn(work).unwrap()
        })
        .collect();
    thread::spawn(|| {
        thread::sleep(Duration::from_secs(120));
        process::exit(0)
    });
    println!("ready");
    for worker in workers {
        worker.join().unwrap();
    }
}
