// An HTTP client on one bare socket. The harness shares its cores with the server, and with `fetch` it would be
// the limit of a busy one.

import { connect, type Socket } from "node:net";

/** Every socket reads into this, which costs less than a stream. */
const INBOX = Buffer.alloc(64 * 1024);

interface Waiter {
  resolve(body: string): void;
  reject(error: Error): void;
}

/** Takes one request at a time, and only replies that state their length. */
export class Connection implements Disposable {
  private readonly host: string;
  private readonly socket: Socket;
  private received = "";
  private waiter?: Waiter;

  constructor(origin: string) {
    const { host, hostname, port } = new URL(origin);
    this.host = host;
    const callback = (bytes: number): boolean => {
      // In Latin-1 a character is a byte, so a text's length compares with Content-Length.
      this.receive(INBOX.toString("latin1", 0, bytes));
      return true;
    };
    this.socket = connect({
      host: hostname,
      port: Number(port),
      noDelay: true,
      onread: { buffer: INBOX, callback },
    });
    this.socket.on("error", (error) => this.waiter?.reject(error));
    this.socket.on("end", () => this.waiter?.reject(new Error("the server closed the connection")));
  }

  private receive(text: string): void {
    this.received += text;
    const headEnd = this.received.indexOf("\r\n\r\n");
    if (headEnd < 0) return;
    const [head, body] = [this.received.slice(0, headEnd), this.received.slice(headEnd + 4)];
    const length = Number(/^content-length: (\d+)/im.exec(head)?.[1]);
    if (body.length < length) return;
    this.received = "";
    if (head.startsWith("HTTP/1.1 2") && body.length === length) this.waiter?.resolve(body);
    else this.waiter?.reject(new Error(`the server answered ${head}\n\n${body.slice(0, 500)}`));
  }

  post(path: string, body: object): Promise<string> {
    const json = JSON.stringify(body);
    const head = `POST ${path} HTTP/1.1\r\nHost: ${this.host}\r\nContent-Length: ${Buffer.byteLength(json)}`;
    return new Promise((resolve, reject) => {
      this.waiter = { resolve, reject };
      this.socket.write(`${head}\r\n\r\n${json}`, (error) => error && reject(error));
    });
  }

  /** A request that is under way then never settles. */
  [Symbol.dispose](): void {
    this.socket.destroy();
  }
}
