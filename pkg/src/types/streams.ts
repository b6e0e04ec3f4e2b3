// The options and results of event streams.
import type { Json } from '../common/json.js';
import type { ScopeOptions, Version } from './items.js';

/** One event of a stream. */
export interface StreamEvent<Value = Json> {
  id: string;
  /** The version that its writer had seen. This is what it truly follows, whatever lies between them in the list. */
  parents: string[];
  /** The writer's clock, in milliseconds since 1970. */
  at: number;
  meta?: Json;
  value: Value;
}

/** An event among those of all the streams of a collection. */
export interface LoggedEvent<Value = Json> extends StreamEvent<Value> {
  /** The id of its stream. */
  stream: string;
  /** Its place in that stream, from 0. */
  index: number;
  /** What orders all events: `at`, or if that is less, the `time` of the event before it in its stream. */
  time: number;
}

/** The options of `timeline`. */
export interface TimelineOptions extends ScopeOptions {
  /** Only the events of this time or later. */
  since?: Date | number;
  /** Only the events before this time. */
  until?: Date | number;
  /** Goes on from the last event of an earlier page. */
  after?: LoggedEvent<unknown>;
  limit?: number;
  descending?: boolean;
}

/** The options of `append`. */
export interface AppendOptions {
  /** Fails as `conflict` unless the stream is at this version here. A stream that is new is at `[]`. */
  expectedVersion?: Version;
  /** Stored with the event. */
  meta?: Json;
}

/** A place where several writers went on from one event, without seeing each other. */
export interface Fork {
  /** Null if each of them began the stream. */
  after: string | null;
  /** The first event of each branch. */
  branches: string[];
}
