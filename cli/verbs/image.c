#include "cli/arguments.h"
#include "cli/report.h"
#include "cli/verbs/verbs.h"
#include "support/handles.h"
#include "support/text.h"

#include <stdio.h>

static const struct usage usage = {
    "image build [OPTIONS] [data|minimal]",
    "Builds one of cellkeep's images, as cellkeep-data or cellkeep-minimal. The minimal one has\n"
    "ipykernel; data, the default, adds numpy, pandas, pyarrow, matplotlib, scipy and Altair.",
    (const struct flag[]){
        {"base", "IMAGE", "build on this image, which has Python and pip (python:3.14-slim)"},
        {"tag", "NAME", "give the image this name instead"},
        {0},
    },
    .least_operands = 1,
    .most_operands = 2,
};

static void show_progress(cellkeep_event *event, void *data)
{
    (void)data;
    fprintf(stderr, "%s\n", cellkeep_event_text(event, NULL));
}

int verb_image(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments = {0};
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    if (!text_equals(arguments_operand(&arguments, 0), "build"))
        return report_usage("'image %s' is not known; there is 'image build'",
                            arguments_operand(&arguments, 0));
    AUTO(cellkeep_error) *error = NULL;
    if (cellkeep_image_build(arguments_operand(&arguments, 1), arguments_value(&arguments, "base"),
                             arguments_value(&arguments, "tag"), show_progress, NULL, &error))
        return report_error(error);
    return 0;
}
