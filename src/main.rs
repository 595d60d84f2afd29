use valkey_tls_operator::manifests;

fn main() -> Result<(), serde_yaml::Error> {
    let vendored = std::env::args().nth(1).as_deref() == Some("vendored-crds");
    print!("{}", if vendored { manifests::vendored_crds()? } else { manifests::crd()? });
    Ok(())
}
