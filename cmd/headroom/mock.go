package main

type mockCmd struct{}
