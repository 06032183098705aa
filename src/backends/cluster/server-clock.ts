import { SECOND } from '../../common/time.ts';

/** The API server's time, from the Date headers of its replies. It is that clock which judges a certificate. */
export class ServerClock {
  #offset = 0;

  constructor(private readonly local: () => number) {}

  now(): number {
    return this.local() + this.#offset;
  }

  /** The header has whole seconds, so the clock moves only as far as it must to agree with it. */
  observe(header: string | undefined, sentAt: number): void {
    const date = Date.parse(header ?? '');
    if (Number.isNaN(date)) return;
    const least = date - this.local();
    const most = date + SECOND - sentAt;
    this.#offset = Math.min(Math.max(this.#offset, least), most);
  }
}
