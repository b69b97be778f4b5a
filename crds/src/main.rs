//! Writes the CustomResourceDefinitions into `crds/` and the Helm chart.

use anyhow::Context;

fn main() -> anyhow::Result<()> {
    for manifest in klamm_crds::manifests::manifests()? {
        let path = manifest.path.display();
        std::fs::write(&manifest.path, &manifest.text)
            .with_context(|| format!("writing {path}"))?;
        println!("{path}");
    }
    Ok(())
}
