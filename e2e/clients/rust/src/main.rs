//! Sets each key that it reads, and answers "ok" or an error.

mod connect;
mod plain;
mod sentinel;

use std::error::Error;

use redis::{AsyncTypedCommands, Cmd, RedisResult};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [mode, address, dir] if mode == "cluster" => {
            let mut valkey = connect::Valkey::default();
            serve(async |key| valkey.get(address, dir.as_ref()).await?.set(key, key).await).await
        }
        [mode, binding] if mode == "plain" => {
            let mut valkey = plain::Valkey::default();
            serve(async |key| valkey.run(binding.as_ref(), &Cmd::set(key, key)).await.map(drop)).await
        }
        [mode, binding] if mode == "sentinel" => {
            let mut valkey = sentinel::Valkey::default();
            serve(async |key| valkey.run(binding.as_ref(), &Cmd::set(key, key)).await.map(drop)).await
        }
        _ => {
            Err("usage: redis-rs-client cluster ADDRESS DIRECTORY | plain BINDING | sentinel BINDING".into())
        }
    }
}

async fn serve(mut set: impl AsyncFnMut(&str) -> RedisResult<()>) -> Result<(), Box<dyn Error>> {
    for key in std::io::stdin().lines() {
        match set(&key?).await {
            Ok(()) => println!("ok"),
            Err(error) => println!("error: {:?}", error.to_string()),
        }
    }
    Ok(())
}
