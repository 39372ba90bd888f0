import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";

/** Stands between the browser and a server on loopback, as a network that can fail. */
export class Relay {
  origin = "";
  private readonly listener: Server;
  private readonly sockets = new Set<Socket>();
  private isCut = false;

  constructor(upstream: string) {
    const { hostname, port } = new URL(upstream);
    this.listener = createServer((near: Socket) => {
      if (this.isCut) near.resetAndDestroy();
      else this.join(near, connect(Number(port), hostname));
    });
  }

  async start(): Promise<void> {
    await once(this.listener.listen(0, "127.0.0.1"), "listening");
    this.origin = `http://127.0.0.1:${(this.listener.address() as AddressInfo).port}`;
  }

  /** Resets every connection, and each new one until `mend`. */
  cut(): void {
    this.isCut = true;
    for (const socket of this.sockets) socket.resetAndDestroy();
  }

  mend(): void {
    this.isCut = false;
  }

  async remove(): Promise<void> {
    this.cut();
    await once(this.listener.close(), "close");
  }

  private join(near: Socket, far: Socket): void {
    this.sockets.add(near);
    near.on("close", () => this.sockets.delete(near));
    near.pipe(far).pipe(near);
    near.on("error", () => far.destroy()).on("close", () => far.destroy());
    far.on("error", () => near.destroy());
  }
}
