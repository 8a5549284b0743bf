import { buildConnector, Client } from 'undici'
import { now } from '../../support/clock.ts'

interface Connection {
  client: Client
  open: boolean
  /** When its socket last had bytes to read. */
  readMs: number
}

/** It has no timeouts: the caller's is the only one. */
function newConnection(origin: string): Connection {
  const connect = buildConnector({ timeout: 0, autoSelectFamily: true })
  const client = new Client(origin, {
    headersTimeout: 0,
    bodyTimeout: 0,
    connect: (options, done) =>
      connect(options, (...outcome) => {
        // Ahead of undici's own listener, so that parsing the headers is not part of the first token's time.
        outcome[1]?.prependListener('readable', () => (connection.readMs = now()))
        done(...outcome)
      }),
  })
  const connection = { client, open: false, readMs: 0 }
  client.on('connect', () => (connection.open = true)).on('disconnect', () => (connection.open = false))
  return connection
}

/** One private client for each call in flight, so that a call never waits behind another inside undici. */
export class Connections {
  #idle = new Map<string, Connection[]>()

  take(origin: string): Connection {
    return this.#idle.get(origin)?.pop() ?? newConnection(origin)
  }

  giveBack(origin: string, connection: Connection): void {
    const idle = this.#idle.get(origin)
    if (idle) idle.push(connection)
    else this.#idle.set(origin, [connection])
  }

  async closeAll(): Promise<void> {
    const all = [...this.#idle.values()].flat()
    this.#idle.clear()
    await Promise.allSettled(all.map(({ client }) => client.destroy()))
  }
}
