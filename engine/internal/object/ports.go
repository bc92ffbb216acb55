package object

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// HostPort is a port that a pod opens on its node.
type HostPort struct {
	Port
	IP string
}

// Port is a port number and protocol.
type Port struct {
	Protocol corev1.Protocol
	Number   int32
}

// AnyIP is the address of a host port that listens on all of them.
const AnyIP = "0.0.0.0"

func hostPortsOf(pod *corev1.Pod) []HostPort {
	var ports []HostPort
	add := func(container *corev1.Container) {
		for _, p := range container.Ports {
			port := Port{Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP), Number: p.HostPort}
			ports = append(ports, HostPort{Port: port, IP: cmp.Or(p.HostIP, AnyIP)})
		}
	}
	for i := range pod.Spec.InitContainers {
		// Only sidecars outlive the pod's start.
		container := &pod.Spec.InitContainers[i]
		if ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add(container)
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i])
	}
	return ports
}
