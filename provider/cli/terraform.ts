import { bundleProvider, installProvider, THIS_PLATFORM } from "../terraform/mirror/install";
import { type Command, textField } from "./command";

export const installCommand: Command = {
  fields: [
    textField("dir", "The mirror's folder. Defaults to the user's own, which Terraform and OpenTofu both search."),
  ],
  async run({ dir }) {
    const installed = installProvider(dir as string | undefined);
    return { json: installed, text: `Installed ${installed.source} ${installed.version} as ${installed.path}` };
  },
};

export const bundleCommand: Command = {
  fields: [textField("dir", "The mirror's folder.", true)],
  async run({ dir }) {
    const bundled = bundleProvider(dir as string);
    const text = `Bundled ${bundled.source} ${bundled.version} for ${THIS_PLATFORM} in ${dir}`;
    return { json: { ...bundled, platform: THIS_PLATFORM }, text };
  },
};
