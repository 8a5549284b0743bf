import { Client } from 'undici'
import { now } from '../../support/clock.ts'
import { codeOf } from '../../support/errors.ts'
import { TimedBytes } from '../timed-bytes.ts'
import type { ConnectionOptions } from './connection-options.ts'
import { buildConnectors, type NewConnector } from './connector.ts'
import { ReadTimestamper } from './read-timestamper.ts'

interface Connection {
  client: Client
  open: boolean
  timestamper: ReadTimestamper
  /** The body of the latest response. */
  tape: TimedBytes
  connectMs: number
  /** When the last response ended, or `undefined` during a call. */
  idleSinceMs: number | undefined
  /** The number of model calls completed on this connection. */
  calls: number
}

/** A server that closes a socket this soon after a response, without notice, is assumed to do so every time. */
const EARLY_CLOSE_MS = 200
/** How long to watch for such a close after the first probe, and after the first model call. */
const KEEP_ALIVE_TRIAL_MS = 40

export const isClosedByServer = (error: unknown): boolean =>
  ['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE'].includes(codeOf(error) ?? '')

/** undici's timeouts are off, because the caller has its own. */
function newConnection(origin: string, newConnector: NewConnector, onEarlyClose: () => void): Connection {
  const timestamper = new ReadTimestamper()
  const connect = newConnector(timestamper.onread)
  const client = new Client(origin, {
    headersTimeout: 0,
    bodyTimeout: 0,
    connect(options, done) {
      const beganMs = now()
      connect(options, (...outcome) => {
        connection.connectMs = now() - beganMs
        if (outcome[1]) timestamper.attach(outcome[1])
        done(...outcome)
      })
    },
  })
  const connection: Connection = {
    client,
    timestamper,
    tape: new TimedBytes(),
    open: false,
    connectMs: 0,
    idleSinceMs: undefined,
    calls: 0,
  }
  client.on('connect', () => (connection.open = true))
  client.on('disconnect', (_origin, _clients, error) => {
    connection.open = false
    if (isClosedByServer(error) && now() - (connection.idleSinceMs ?? -Infinity) < EARLY_CLOSE_MS) onEarlyClose()
  })
  return connection
}

/** The connections to one server. Each open call has its own undici client, so that no call queues behind another. */
class Pool {
  /** True once any connection has served two model calls. */
  keepsSockets = false
  #origin: string
  #newConnector: NewConnector
  #idle: Connection[] = []
  #busy = new Set<Connection>()
  #closesEarly = false
  /** When the first probe (`true`) and the first model call (`false`) were answered. */
  #firstAnswers = new Map<boolean, number>()

  constructor(origin: string, connectionOptions: ConnectionOptions) {
    this.#newConnector = buildConnectors(connectionOptions)
    this.#origin = origin
  }

  /** The time until it is known whether sockets can be reused. A call on a closing socket would look like a failure. */
  get trialMs(): number {
    if (this.#closesEarly) return 0
    return Math.max(0, ...[...this.#firstAnswers.values()].map((atMs) => atMs + KEEP_ALIVE_TRIAL_MS - now()))
  }

  stopReusing = (): void => {
    this.#closesEarly = true
  }

  take(mayReuse: boolean): Connection {
    const idle = mayReuse && !this.#closesEarly ? this.#idle.pop() : undefined
    const connection = idle ?? newConnection(this.#origin, this.#newConnector, this.stopReusing)
    this.#busy.add(connection)
    return connection
  }

  discard(connection: Connection): void {
    this.#busy.delete(connection)
    connection.client.destroy().catch(() => {})
  }

  giveBack(connection: Connection, isProbe: boolean): void {
    if (!isProbe && ++connection.calls > 1) this.keepsSockets = true
    if (!this.#firstAnswers.has(isProbe)) this.#firstAnswers.set(isProbe, now())
    this.#busy.delete(connection)
    if (this.#closesEarly) this.discard(connection)
    else this.#idle.push(connection)
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#idle.splice(0), ...this.#busy].map(({ client }) => client.destroy()))
  }
}

const pools = new Map<string, Pool>()

export interface Destination {
  origin: string
  connectionOptions: ConnectionOptions
}

export function findPool({ origin, connectionOptions }: Destination): Pool {
  const key = origin + JSON.stringify(connectionOptions)
  const pool = pools.get(key) ?? new Pool(origin, connectionOptions)
  pools.set(key, pool)
  return pool
}

export async function closePools(): Promise<void> {
  const all = [...pools.values()]
  pools.clear()
  await Promise.all(all.map((pool) => pool.close()))
}
