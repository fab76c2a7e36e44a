package main

type inspectCmd struct{}
