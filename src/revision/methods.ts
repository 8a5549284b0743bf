// The methods that the two processes of a revision comparison call on each other.

import type { Socket } from 'node:net'
import { createInterface } from 'node:readline'
import type { FunctionTurn } from '../app/driver.ts'
import type { Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { CallToName } from '../steps/step-book.ts'
import { isJson, type JsonObject, parseJson, shortHash } from '../support/json.ts'
import { connectRpc, type Methods, type Rpc } from '../support/threads/rpc.ts'

/** What the base's test has passed to `compare`. */
export interface BaseSide {
  /** The request's options, when a request is compared and not a function. */
  request?: JsonObject
  inputs?: { count: number; hash: string | null }
}

export type BaseMethods = {
  describe(_: null): BaseSide
  /** Every script that the process has loaded. */
  listLoaded(_: null): string[]
  prepare(_: null): Promise<Setup>
  run(turn: FunctionTurn): Promise<{ run: Run; setup: Setup }>
  close(_: null): Promise<{ amended: Run[]; setup: Setup }>
}

export type ParentMethods = {
  nameSteps(calls: CallToName[]): string[] | Promise<string[]>
  /** Claims a server's lock for this run and all later ones. */
  claim(lockName: string): void
  isAlone(_: null): Promise<boolean>
  /** A model call is still in flight. */
  heartbeat(_: null): void
}

/** The hash is `null` for inputs that cannot be written as JSON. */
export const describeInputs = (inputs: readonly unknown[] | undefined): BaseSide['inputs'] =>
  inputs && { count: inputs.length, hash: isJson(inputs) ? shortHash(inputs) : null }

export class SocketClosed extends Error {}

/** Connects the two processes. Each message is one line of JSON. */
export function connectSocket<Theirs extends Methods>(socket: Socket, ours: Methods): Rpc<Theirs> {
  const lines = createInterface({ input: socket }).on('error', () => {})
  const postMessage = (message: unknown) => socket.write(`${JSON.stringify(message)}\n`)
  // A process that dies can leave half a line, which is ignored.
  const on = (_: string, listener: (message: unknown) => void) =>
    lines.on('line', (line) => listener(parseJson(line) ?? {}))
  const rpc = connectRpc<Theirs>({ postMessage, on }, ours)
  socket.on('error', () => {}).on('close', () => rpc.close(new SocketClosed()))
  return rpc
}
