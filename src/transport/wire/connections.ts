import { Client } from 'undici'
import { now } from '../../support/clock.ts'
import { codeOf } from '../../support/errors.ts'
import { Tape } from '../tape.ts'
import { buildConnectors, type NewConnector } from './connector.ts'
import { Inlet } from './inlet.ts'
import type { Passage } from './passage.ts'

interface Connection {
  client: Client
  open: boolean
  inlet: Inlet
  /** The body of its latest answer. */
  tape: Tape
  /** How long it took to connect. */
  connectMs: number
  /** When its last answer ended, while it has no call. */
  idleSinceMs: number | undefined
  /** The model calls that it has had answered. */
  calls: number
}

/** A server that closes a socket this soon after an answer, and did not say so, will do it again. */
const SOON_MS = 200
/** How long the first answer of each kind is watched for that. */
const TRIAL_MS = 40

export const isClosedByServer = (error: unknown): boolean =>
  ['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE'].includes(codeOf(error) ?? '')

/** It has no timeouts: the caller's is the only one. */
function newConnection(origin: string, newConnector: NewConnector, onEarlyClose: () => void): Connection {
  const inlet = new Inlet()
  const connect = newConnector(inlet.onread)
  const client = new Client(origin, {
    headersTimeout: 0,
    bodyTimeout: 0,
    connect(options, done) {
      const beganMs = now()
      connect(options, (...outcome) => {
        connection.connectMs = now() - beganMs
        if (outcome[1]) inlet.attach(outcome[1])
        done(...outcome)
      })
    },
  })
  const connection: Connection = {
    client,
    inlet,
    tape: new Tape(),
    open: false,
    connectMs: 0,
    idleSinceMs: undefined,
    calls: 0,
  }
  client.on('connect', () => (connection.open = true))
  client.on('disconnect', (_origin, _clients, error) => {
    connection.open = false
    if (isClosedByServer(error) && now() - (connection.idleSinceMs ?? -Infinity) < SOON_MS) onEarlyClose()
  })
  return connection
}

/** The connections to one server: a private client for each call in flight, so that none waits behind another inside undici. */
class Pool {
  /** One connection has served two model calls. */
  keepsSockets = false
  #origin: string
  #newConnector: NewConnector
  #idle: Connection[] = []
  #closesEarly = false
  /** When the first probe was answered, and when the first model call was. */
  #firstAnswers = new Map<boolean, number>()

  constructor(origin: string, passage: Passage) {
    this.#newConnector = buildConnectors(passage)
    this.#origin = origin
  }

  /** How long until it is known whether the server keeps its sockets. A call that it cuts off looks like one that it dropped. */
  get trialMs(): number {
    return this.#closesEarly
      ? 0
      : Math.max(0, ...[...this.#firstAnswers.values()].map((atMs) => atMs + TRIAL_MS - now()))
  }

  stopReusing = (): void => {
    this.#closesEarly = true
  }

  take(mayReuse: boolean): Connection {
    return (
      (mayReuse && !this.#closesEarly ? this.#idle.pop() : undefined) ??
      newConnection(this.#origin, this.#newConnector, this.stopReusing)
    )
  }

  giveBack(connection: Connection, isProbe: boolean): void {
    if (!isProbe && ++connection.calls > 1) this.keepsSockets = true
    if (!this.#firstAnswers.has(isProbe)) this.#firstAnswers.set(isProbe, now())
    if (this.#closesEarly) connection.client.destroy().catch(() => {})
    else this.#idle.push(connection)
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#idle.splice(0).map(({ client }) => client.destroy()))
  }
}

const pools = new Map<string, Pool>()

export interface Destination {
  origin: string
  passage: Passage
}

export function findPool({ origin, passage }: Destination): Pool {
  const key = origin + JSON.stringify(passage)
  const pool = pools.get(key) ?? new Pool(origin, passage)
  pools.set(key, pool)
  return pool
}

export async function closePools(): Promise<void> {
  const all = [...pools.values()]
  pools.clear()
  await Promise.all(all.map((pool) => pool.close()))
}
