// Records the files in fixtures/ again. See fixtures/README.md for the servers that it expects.
// Usage: node test/live/record-fixtures.mjs OLLAMA_URL LLAMA_SERVER_URL
import { writeFileSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { benchmark, headline } from '../../dist/index.mjs'

const [ollama, llama] = process.argv.slice(2)
if (!llama) throw new Error('Usage: record-fixtures.mjs OLLAMA_URL LLAMA_SERVER_URL')
const fixture = (name) => new URL(`../../fixtures/${name}`, import.meta.url).pathname
const asked = { model: 'smollm2:135m', prompt: 'Explain recursion to a new programmer, with an example.' }

for (const [provider, url] of Object.entries({ ollama, llamacpp: llama })) {
  const recording = fixture(`${provider}-smollm2.json`)
  console.log(headline(await benchmark({ ...asked, provider, url, source: 'record', recording, keepText: true })))
}

const generate = (body) =>
  fetch(`${ollama}/api/generate`, { method: 'POST', body: JSON.stringify(body) }).then((answer) => answer.json())
await generate({ model: asked.model, keep_alive: 0 })
await setTimeout(2000)
const finals = []
for (let run = 1; run <= 5; run++) {
  const options = { num_predict: 64, temperature: 0, seed: 42 }
  const { context, response, ...final } = await generate({
    ...asked,
    prompt: `${run}. ${asked.prompt}`,
    stream: false,
    options,
  })
  finals.push(`${JSON.stringify(final)}\n`)
}
writeFileSync(fixture('ollama-smollm2-finals.jsonl'), finals.join(''))
