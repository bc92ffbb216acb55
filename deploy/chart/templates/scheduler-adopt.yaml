{{- if .Values.scheduler.adopt.enabled }}
{{- if not .Values.scheduler.enabled }}
{{- fail "scheduler.adopt.enabled needs scheduler.enabled: adopted pods would never be scheduled" }}
{{- end -}}
apiVersion: {{ include "berth.admissionVersion" . }}
kind: MutatingAdmissionPolicy
metadata: {{- include "berth.clusterMetadata" (list . "adopt") | nindent 2 }}
spec:
  failurePolicy: Ignore # the pod then stays with the default scheduler
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # Neither Berth nor what Berth needs to run, such as the network, may wait for Berth.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ quote .Release.Namespace }}]}
  matchConditions:
    - name: not-critical
      expression: "!object.spec.?priorityClassName.orValue('').startsWith('system-')"
    - name: left-to-the-default-scheduler
      expression: "object.spec.schedulerName == 'default-scheduler' && !has(object.spec.nodeName)"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: {{ printf "[JSONPatch{op: 'replace', path: '/spec/schedulerName', value: %q}]" (first .Values.config.profiles).schedulerName | quote }}
---
apiVersion: {{ include "berth.admissionVersion" . }}
kind: MutatingAdmissionPolicyBinding
metadata: {{- include "berth.clusterMetadata" (list . "adopt") | nindent 2 }}
spec:
  policyName: {{ include "berth.name" . }}-adopt
  matchResources:
    namespaceSelector: {{ .Values.scheduler.adopt.namespaceSelector | default dict | toJson }}
{{- end }}
