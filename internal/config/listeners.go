package config

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// distinct drops repeated addresses. Port 0 picks a new port each time, so it is never a repeat.
func distinct(addresses []string) (kept []string) {
	for _, address := range addresses {
		if strings.HasSuffix(address, ":0") || !slices.Contains(kept, address) {
			kept = append(kept, address)
		}
	}
	return kept
}

func setDefaultHost(c *Config, _, text string) (err error) {
	host := ""
	if text != "auto" {
		if host, err = listenHost(text); err != nil {
			return err
		}
	}
	for i, address := range c.Listeners {
		_, port, _ := net.SplitHostPort(address)
		c.Listeners[i] = net.JoinHostPort(host, port)
	}
	return nil
}

func setDefaultPort(c *Config, _, text string) error {
	port, err := listenPort(text)
	if err != nil {
		return err
	}
	for i, address := range c.Listeners {
		host, _, _ := net.SplitHostPort(address)
		c.Listeners[i] = net.JoinHostPort(host, port)
	}
	return nil
}

// listenAddress splits at the last colon, because RabbitMQ writes IPv6
// addresses without brackets.
func listenAddress(text string) (string, error) {
	colon, host := strings.LastIndexByte(text, ':'), ""
	port, err := listenPort(text[colon+1:])
	if err == nil && colon > 0 {
		host, err = listenHost(text[:colon])
	}
	if err != nil {
		return "", errors.New("use a port, or an IP address and a port, such as 5672 or 127.0.0.1:5672")
	}
	return net.JoinHostPort(host, port), nil
}

func listenHost(text string) (string, error) {
	if text == "localhost" {
		return "127.0.0.1", nil
	}
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	ip, err := netip.ParseAddr(text)
	if err != nil || strings.ContainsAny(ip.Zone(), "[]") {
		return "", errors.New("use an IP address, such as 127.0.0.1")
	}
	return ip.String(), nil
}

func listenPort(text string) (string, error) {
	port, err := upTo(math.MaxUint16)(text)
	return strconv.Itoa(port), err
}
