package a

import "strconv"

type counter struct{ n [2]int }

func (c *counter) bump() { c.n[0]++ }

var (
	n      int
	c      counter
	table  = map[int]int{}     // want "a copy of table could change it"
	nested [1]struct{ p *int } // want "a copy of nested could change it"
	hook   func()              // want "a copy of hook could change it"
)

func init() {} // want "init"

func change() {
	n++                    // want "n is assigned to"
	(c.n)[1] = 1           // want "c is assigned to"
	strconv.ErrRange = nil // want "ErrRange is assigned to"
	for n = range 2 {      // want "n is assigned to"
	}
	q := &n // want "n has its address taken"
	*q = 1
	clear(c.n[:]) // want "c has its address taken"
	c.bump()      // want "c has its address taken"
}
