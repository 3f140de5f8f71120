// Package security tests the promises of docs/how-it-works/security.md on real servers: Secrets are stored
// nowhere, payloads can be encrypted, and access to Temporal gives no Secret and no Job.
package security
