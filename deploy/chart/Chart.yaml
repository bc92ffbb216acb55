apiVersion: v2
name: berth
description: The Berth decision service, and a kube-scheduler that asks it
type: application
version: 0.1.0
appVersion: development
