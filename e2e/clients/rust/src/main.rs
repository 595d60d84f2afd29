//! Sets each key that it reads, and answers "ok" or an error.

mod connect;

use std::error::Error;

use redis::AsyncTypedCommands;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let (host, dir) = args.next().zip(args.next()).ok_or("usage: redis-rs-client HOST DIRECTORY")?;
    let mut valkey = connect::Valkey::default();
    for key in std::io::stdin().lines() {
        let key = key?;
        let set = async { valkey.get(&host, dir.as_ref()).await?.set(&key, &key).await };
        match set.await {
            Ok(()) => println!("ok"),
            Err(error) => println!("error: {:?}", error.to_string()),
        }
    }
    Ok(())
}
