/* A workload that prints all that a process can tell about how it was started, and exits 7. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void show(const char *path, const char *start) {
    char line[256];
    FILE *file = fopen(path, "r");
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, start, strlen(start))) printf("witness %s", line);
    fclose(file);
}

int main(int argc, char **argv, char **environment) {
    char text[4096];
    for (int i = 0; i < argc; i++) printf("witness argument %s\n", argv[i]);
    while (*environment) printf("witness variable %s\n", *environment++);
    for (int fd = 0; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0) printf("witness fd %d %o\n", fd, fcntl(fd, F_GETFL));
    printf("witness cwd %s\n", getcwd(text, sizeof text));
    printf("witness init %d\n", getpid() == 1);
    printf("witness leads its group %d\n", getpid() == getpgrp());
    printf("witness has children %d\n", waitpid(-1, NULL, WNOHANG) >= 0);
    const char *fields[] = {"Name", "Umask", "Uid", "SigPnd", "ShdPnd", "SigBlk", "SigIgn", "SigCgt", "CapEff", NULL};
    for (const char **field = fields; *field; field++) show("/proc/self/status", *field);
    show("/proc/self/limits", "Max core");
    while (fgets(text, sizeof text, stdin)) printf("witness input %s", text);
    return 7;
}
