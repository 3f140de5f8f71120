package config

import (
	"fmt"
	"reflect"
	"slices"
)

// Complete validates a configuration that a Go program passes to worker or starter, and returns it ready for use.
//
// A program that writes a Config by hand leaves out what it does not care about, such as the log
// format. So a key whose zero value is invalid gets its default, unless it is among the required keys.
func Complete(cfg Config, required ...string) (Config, error) {
	defaults := Default()
	for key, index := range fieldsByKey(reflect.TypeFor[Config]()) {
		field := reflect.ValueOf(&cfg).Elem().FieldByIndex(index)
		if !field.IsZero() || slices.Contains(required, key) {
			continue
		}
		trial := defaults
		reflect.ValueOf(&trial).Elem().FieldByIndex(index).SetZero()
		if trial.Validate() != nil {
			field.Set(reflect.ValueOf(defaults).FieldByIndex(index))
		}
	}
	if err := cfg.Validate(); err != nil {
		return cfg, fmt.Errorf("configuration: %w", err)
	}
	return cfg, nil
}

// fieldsByKey maps each key of a section, such as "log.level", to the index of its field.
func fieldsByKey(section reflect.Type) map[string][]int {
	fields := map[string][]int{}
	for field := range section.Fields() {
		key := field.Tag.Get("mapstructure")
		if field.Type.Kind() != reflect.Struct {
			fields[key] = field.Index
			continue
		}
		for inner, index := range fieldsByKey(field.Type) {
			fields[key+"."+inner] = slices.Concat(field.Index, index)
		}
	}
	return fields
}
