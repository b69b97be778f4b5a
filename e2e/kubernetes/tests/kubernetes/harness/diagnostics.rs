//! What a failed scenario prints. The test runner shows it with the failure.

use super::{
    Namespace, chart,
    command::{Command, kubectl},
};

const LOG_LINES: &str = "--tail=200";

pub async fn dump(namespace: &Namespace) {
    let kinds = "pods,statefulsets,services,persistentvolumeclaims";
    show("objects", namespace.kubectl(&["get", kinds, "-o", "wide"])).await;
    show("Klamm's resources", namespace.kubectl(&["get", "klamm", "-o", "yaml"])).await;
    show("events", namespace.kubectl(&["events"])).await;
    show_logs(&namespace.name).await;
    show("the operator's events", kubectl(&["events", "--namespace", chart::NAMESPACE])).await;
    show_logs(chart::NAMESPACE).await;
}

async fn show_logs(namespace: &str) {
    let pods = kubectl(&["get", "pods", "--namespace", namespace, "-o", "name"]).run().await;
    for pod in pods.unwrap_or_default().lines() {
        let logs = || kubectl(&["logs", "--namespace", namespace, pod, LOG_LINES]);
        // This fails for a container that has never restarted.
        if let Ok(log) = logs().args(&["--previous"]).run().await {
            println!("---- {pod}, before its last restart\n{log}");
        }
        show(pod, logs()).await;
    }
}

async fn show(title: &str, command: Command) {
    let text = command.run().await.unwrap_or_else(|error| format!("{error:#}"));
    println!("---- {title}\n{text}");
}
