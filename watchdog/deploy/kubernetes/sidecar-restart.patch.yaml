# A JSON patch for sidecar.yaml: hangdog saves its report and kills a hung server, and the kubelet
# restarts that. No probe is involved, so a sidecar that is down restarts nothing.
- {op: test, path: /spec/template/spec/initContainers/0/name, value: hangdog}
- {op: add, path: /spec/template/spec/initContainers/0/args/-, value: --on-hang=kill}
- {op: add, path: /spec/template/spec/initContainers/0/securityContext/capabilities/add/-, value: KILL}
