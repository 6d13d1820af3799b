apiVersion: v2
name: coppice
description: Gives each agent task its own git worktree, and a sandbox to work in
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
