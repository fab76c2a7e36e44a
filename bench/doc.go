// Package bench tests Headroom against other people's servers and clients. It is a module of its own,
// so that what it needs stays out of users' builds.
package bench
