import services from 'ci-info/vendors.json'
import { expect } from 'vitest'
import { matchers } from '../../src/matchers/index.ts'

expect.extend(matchers)

// No test may pick up a real server, a real key, or the mode of the job that runs it.
for (const name of Object.keys(process.env)) {
  if (JSON.stringify(services).includes(`"${name}"`) && !['NODE', 'PATH'].includes(name)) delete process.env[name]
  if (/^(CI$|CONTINUOUS_|GITHUB_|INFERENCE_BUDGET_|OLLAMA_|OPENAI_|ANTHROPIC_|LLAMA_|FORCE_COLOR|NO_COLOR)/.test(name))
    delete process.env[name]
}

// Nothing here speaks TLS to the outside, and loading these would slow the start of every process.
delete process.env.NODE_EXTRA_CA_CERTS
