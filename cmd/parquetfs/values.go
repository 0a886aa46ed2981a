package main

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/option"
)

// parser reads the value of a flag.
type parser[T any] func(text string) (T, error)

// into makes a flag that sets a variable. It may be repeated only with the same value,
// since either of two might be the one that was meant.
func into[T any](variable *T, parse parser[T]) func(string) error {
	var earlier *string
	return func(text string) error {
		value, err := parse(text)
		if err != nil {
			return err
		}
		if earlier != nil && !reflect.DeepEqual(value, *variable) {
			return fmt.Errorf("it takes one value, and was already given %q; leave one of the two out", *earlier)
		}
		*variable, earlier = value, &text
		return nil
	}
}

// onto makes a flag that may be repeated.
func onto[T any](list *[]T, parse parser[T]) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		*list = append(*list, value)
		return err
	}
}

// optional is for a setting where zero is not the default.
func optional[T any](parse parser[T]) parser[*T] {
	return func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}
}

// positive is for a setting where zero would mean the default.
func positive(parse parser[int64]) parser[int64] {
	return func(text string) (int64, error) {
		value, err := parse(text)
		if err == nil && value < 1 {
			err = errors.New("it must be at least 1")
		}
		return value, err
	}
}

func parseText(text string) (string, error) {
	if text == "" {
		return "", errors.New("it must not be empty")
	}
	return text, nil
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("write true or false")
	}
	return on, nil
}

func parseInteger[T int | int64](text string) (T, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("write a whole number")
	}
	return T(n), nil
}

const sizeUnits = "KMGT"

func parseSize(text string) (int64, error) {
	number := strings.TrimRight(strings.ToUpper(text), sizeUnits+"IB")
	suffix := strings.ToUpper(text)[len(number):]
	unit := int64(0)
	if suffix == "" || suffix == "B" {
		unit = 1
	}
	for i, letter := range strings.Split(sizeUnits, "") {
		if suffix == letter || suffix == letter+"IB" {
			unit = 1 << (10 * (i + 1))
		}
	}
	n, err := strconv.ParseUint(number, 10, 63)
	switch {
	case unit == 0 || errors.Is(err, strconv.ErrSyntax):
		return 0, errors.New("write a whole number of bytes, or of K, M, G (also KiB, MiB, GiB), such as 64M")
	case err != nil || int64(n) > math.MaxInt64/unit:
		return 0, errors.New("that size is too large")
	}
	return int64(n) * unit, nil
}

func formatSize(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprint(bytes, " B")
	}
	size, unit := float64(bytes)/1024, 0
	for ; size >= 1024 && unit < len(sizeUnits)-1; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, sizeUnits[unit])
}

func parseThreshold(text string) (int64, error) {
	if text == "never" {
		return option.Never, nil
	}
	return parseSize(text)
}

// parseDelay gives a negative duration for never.
func parseDelay(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	delay, err := time.ParseDuration(text)
	switch {
	case text == "never" || err == nil && delay == 0:
		return -1, nil
	case err != nil || delay < 0:
		return 0, errors.New("write a time such as 500ms, 30s or 5m, or never")
	}
	return delay, nil
}
