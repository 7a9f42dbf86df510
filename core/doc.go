// Package core decides what a run does next. It performs no I/O, reads no
// clock, and holds references to bodies, never the bodies.
//
// [State.Step] turns one [Event] into records and effects. A [Driver] wraps it
// and keeps the order that every promise rests on:
//
//  1. Records are appended to the journal and synced, in groups.
//  2. Only then are the effects decided with or after them released.
//  3. A kill is the exception: it goes out at once, and withdraws the starts
//     that are still held for its agent.
//
// Whoever runs a Driver, the real shell or a simulator, owes three things:
//
//  1. Carry out effects in the order they are released. They may overlap, but a
//     [DoKill] cancels every earlier [DoMark] of its agent, and every earlier
//     effect of it that [Effect.Starts] work.
//  2. End each effect that has an [OpID] with exactly one event naming it.
//  3. After a crash, pass the journal to [State.Apply], send [Open], and send
//     [Start] once the control files have been read.
//
// Every prefix of the journal is a valid state. What is not in the journal
// (the fields named Live) is only ever "what this process has in flight", and
// an agent's next move is worked out from its state alone, so a live step and
// recovery take the same path.
package core
