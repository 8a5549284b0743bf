import { Client } from 'undici'

export interface Connection {
  client: Client
  open: boolean
}

/** One private client for each call in flight, so that a call never waits behind another inside undici. */
export class Connections {
  #idle = new Map<string, Connection[]>()

  take(origin: string): Connection {
    const idle = this.#idle.get(origin)?.pop()
    if (idle) return idle
    // The caller's timeout is the only one.
    const client = new Client(origin, { headersTimeout: 0, bodyTimeout: 0, connectTimeout: 0, autoSelectFamily: true })
    const connection = { client, open: false }
    client.on('connect', () => (connection.open = true)).on('disconnect', () => (connection.open = false))
    return connection
  }

  giveBack(origin: string, connection: Connection): void {
    const idle = this.#idle.get(origin)
    if (idle) idle.push(connection)
    else this.#idle.set(origin, [connection])
  }
}
