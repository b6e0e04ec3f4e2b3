// Picks one tab or worker to do a job, and another when that one closes or freezes.
//
// A Web Lock passes on at once when its holder closes, but a frozen tab keeps it. So the others ping the leader,
// and take the lock from one that does not answer. Answering needs no timer, so a throttled tab stays leader.

const PING_INTERVAL = 1000;
const PINGS_BEFORE_TAKEOVER = 3;

export interface Candidate<Message> {
  elected(): void;
  deposed(): void;
  /** Another candidate has posted this. */
  received(message: Message): void;
  /** Called on the leader when a follower pings, which it does on joining and then every second. */
  pinged(): void;
  /** Called on a follower with each of its pings. */
  waiting(): void;
}

/** What is used of a `BroadcastChannel`. */
export interface Channel {
  onmessage: ((event: MessageEvent) => void) | null;
  postMessage(message: unknown): void;
  close(): void;
}

type Envelope<Message> = 'ping' | 'pong' | { message: Message };

export class LeaderElection<Message> {
  readonly #name: string;
  readonly #candidate: Candidate<Message>;
  readonly #channel: Channel;
  /** Leaves the queue for the lock, or gives the lock up. */
  #withdraw = () => {};
  #timer: ReturnType<typeof setInterval> | undefined;
  #unanswered = 0;
  #isLeader = false;
  #isClosed = false;

  constructor(name: string, candidate: Candidate<Message>, channel: Channel = new BroadcastChannel(name)) {
    this.#name = name;
    this.#candidate = candidate;
    this.#channel = channel;
    this.#channel.onmessage = ({ data }: MessageEvent<Envelope<Message>>) => this.#receive(data);
    this.#follow();
  }

  post(message: Message): void {
    if (!this.#isClosed) this.#channel.postMessage({ message });
  }

  takeOver(): void {
    if (!this.#isLeader && !this.#isClosed) this.#request(true);
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#timer);
    this.#withdraw();
    this.#channel.close();
  }

  #receive(envelope: Envelope<Message>): void {
    if (typeof envelope === 'object') this.#candidate.received(envelope.message);
    else if (envelope === 'pong') this.#unanswered = 0;
    else if (this.#isLeader) {
      this.#channel.postMessage('pong');
      this.#candidate.pinged();
    }
  }

  #follow(): void {
    this.#unanswered = 0;
    this.#request(false);
    this.#channel.postMessage('ping');
    // Spread out, so that one follower takes over and the rest hear from it in time.
    this.#timer = setInterval(() => this.#ping(), PING_INTERVAL * (1 + Math.random() / 4));
  }

  #ping(): void {
    if (this.#unanswered++ >= PINGS_BEFORE_TAKEOVER) return this.takeOver();
    this.#channel.postMessage('ping');
    this.#candidate.waiting();
  }

  #request(steal: boolean): void {
    this.#withdraw();
    const request = new AbortController();
    this.#withdraw = () => request.abort();
    const lead = () =>
      new Promise((release) => {
        if (request.signal.aborted) return release(undefined);
        request.signal.addEventListener('abort', release);
        clearInterval(this.#timer);
        this.#isLeader = true;
        this.#channel.postMessage('pong');
        this.#candidate.elected();
      });
    navigator.locks
      .request(this.#name, steal ? { steal } : { signal: request.signal }, lead)
      .catch((error: Error) => {
        if (request.signal.aborted) return;
        // Where locks are forbidden, every tab does the job.
        if (error.name !== 'AbortError') return void lead();
        this.#isLeader = false;
        this.#candidate.deposed();
        this.#follow();
      });
  }
}
