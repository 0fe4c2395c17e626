//go:build race

package nacos_test

const canBreakLinks = false // see outage_test.go
