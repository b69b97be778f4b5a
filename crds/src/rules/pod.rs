//! The rules of `KafkaCluster.spec.pod`.

use kube::core::Rule;

pub fn labels_are_not_the_operators() -> Rule {
    let names = ["name", "instance", "component", "managed-by"];
    let others = names.map(|name| format!(" && !('app.kubernetes.io/{name}' in self)")).concat();
    Rule::new(format!("self.all(key, !key.startsWith('klamm.dev/')){others}")).message(
        "the labels under klamm.dev/, and app.kubernetes.io/name, instance, component and \
         managed-by, belong to the operator",
    )
}

pub fn annotations_are_not_the_operators() -> Rule {
    Rule::new("self.all(key, !key.startsWith('klamm.dev/'))")
        .message("the annotations under klamm.dev/ belong to the operator")
}

pub fn variables_are_not_the_operators() -> Rule {
    Rule::new("self.all(it, !it.name.startsWith('KAFKA_') && !(it.name in ['POD_NAME', 'KLAMM_NODE_IP']))")
        .message("KLAMM_NODE_IP, POD_NAME and KAFKA_* belong to the operator; put settings in spec.config")
}
