import { TextDecoder } from 'node:util'
import type { FetchArguments } from './tap.ts'

export const asRequest = ([input]: FetchArguments) => (typeof input === 'object' && 'url' in input ? input : undefined)

export const readHeaders = (request: FetchArguments): Headers =>
  new Headers(request[1]?.headers ?? asRequest(request)?.headers)

/** Reads a copy, so that the request can still be sent. A streamed body cannot be copied, and is let through. */
export async function readBody(request: FetchArguments): Promise<string> {
  const body = request[1]?.body
  if (body === undefined) return (await asRequest(request)?.clone().text()) ?? ''
  if (typeof body === 'string') return body
  if (ArrayBuffer.isView(body)) return new TextDecoder().decode(body as Uint8Array)
  return body && 'text' in body ? body.text() : ''
}
