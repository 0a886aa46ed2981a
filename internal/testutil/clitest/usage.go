package clitest

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// peakRSS is an upper bound: Linux starts a child's count at its parent's RSS.
func peakRSS(state *os.ProcessState) int64 {
	return state.SysUsage().(*syscall.Rusage).Maxrss << 10
}

// PeakRSS returns the most memory, in bytes, that the daemon has held.
func (m *Mount) PeakRSS() int64 { return m.cli.peakRSSOf(m.PID) }

// PeakRSS returns the most memory, in bytes, that the server has held.
func (s *Server) PeakRSS() int64 { return s.cli.peakRSSOf(s.cmd.Process.Pid) }

func (c *CLI) peakRSSOf(pid int) int64 {
	c.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		c.t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		c.t.Fatalf("reading the daemon's peak RSS: %v", err)
	}
	return kib << 10
}

// Descriptors counts the daemon's open files.
func (m *Mount) Descriptors() int {
	m.cli.t.Helper()
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", m.PID))
	if err != nil {
		m.cli.t.Fatal(err)
	}
	return len(open)
}
