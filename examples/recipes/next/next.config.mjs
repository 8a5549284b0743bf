export default {
  // By default, a build asks the network whether Next.js has a security update.
  experimental: { agentUpgrade: false },
  // `npm run typecheck` checks all the recipes.
  typescript: { ignoreBuildErrors: true },
}
