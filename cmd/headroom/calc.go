package main

type calcCmd struct{}
