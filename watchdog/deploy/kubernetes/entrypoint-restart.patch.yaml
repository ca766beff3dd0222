# A JSON patch for entrypoint.yaml: hangdog saves its report, kills a hung server and exits, and the
# kubelet restarts the container. If the watching process dies instead, the server runs on.
- {op: test, path: /spec/template/spec/containers/0/command/1, value: run}
- {op: add, path: /spec/template/spec/containers/0/args/0, value: --on-hang=kill}
