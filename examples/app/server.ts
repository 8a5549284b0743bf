import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { chat } from './bot.ts'

/** Call `listen` on it. */
export const server = createServer(async (incoming, outgoing) => {
  if (incoming.method !== 'POST' || incoming.url !== '/chat') return void outgoing.writeHead(404).end()
  try {
    const response = await chat(new Request('http://bot/chat', { method: 'POST', body: await text(incoming) }))
    outgoing.writeHead(response.status, Object.fromEntries(response.headers))
    for await (const bytes of response.body ?? []) outgoing.write(bytes)
    outgoing.end()
  } catch (error) {
    console.error(error)
    if (outgoing.headersSent) outgoing.destroy()
    else outgoing.writeHead(502).end()
  }
})
